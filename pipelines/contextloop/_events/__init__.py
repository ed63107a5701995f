"""The event types, their JSON form, their limits and redaction."""
