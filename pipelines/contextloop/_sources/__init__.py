"""Other formats, turned into events."""
