"""The three memories, as pure folds: no Kafka, no Faust and no clock."""
