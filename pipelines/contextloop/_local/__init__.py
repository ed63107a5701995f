"""Kafka and the loops as local processes, for `dev` and the tests."""
