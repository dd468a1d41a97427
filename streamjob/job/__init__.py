"""The Kafka job: events -> sequencer -> timeline -> rankers -> outcomes -> aggregator -> metrics."""
