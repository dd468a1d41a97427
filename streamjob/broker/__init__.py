"""A one-node Apache Kafka on loopback, for trying things out and for tests."""
