"""The parts of a client that talks to Kafka itself, and keeps a mirror of the context."""
