"""How well a model tells cases from controls."""
