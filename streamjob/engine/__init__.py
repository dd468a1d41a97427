"""The test-then-train loop that files, the Kafka job and embedding programs all run."""
