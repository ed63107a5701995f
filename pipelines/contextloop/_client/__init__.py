"""The client: connection, mirror, runs and transports."""
