"""The parts of a client that talks to a gateway over HTTP. None of them imports Kafka's client."""
