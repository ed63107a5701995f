"""The memories, with no Kafka, Faust or clock. Each has a folder with its records, fold, caps and lines."""
