"""The likelihood with the random effects integrated out, and its maximum. It knows only numbers."""
