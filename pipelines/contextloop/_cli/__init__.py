"""The `contextloop` command."""
