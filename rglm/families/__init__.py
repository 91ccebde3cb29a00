"""Links, families and the labels that name an event."""
