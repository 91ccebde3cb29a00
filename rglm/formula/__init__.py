"""Formula text to syntax tree to terms, and back to text."""
