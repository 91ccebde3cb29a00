"""Values that would be misread in silence."""
