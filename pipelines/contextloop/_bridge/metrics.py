"""Every metric of the bridge. `source` is a topic or a stream from its file."""

from prometheus_client import Counter, Gauge

RECORDS = Counter(
    "contextloop_bridge_records",
    "Records read, by outcome: sent, skipped (no rule or no tool span) or dead_letter.",
    ["source", "outcome"],
)
EVENTS = Counter("contextloop_bridge_events", "Events made from them.", ["source"])
LAG = Gauge("contextloop_bridge_lag_records", "Records that this replica has yet to read.", ["source"])
RETRIES = Counter("contextloop_bridge_retries", "Times that Kafka, Redis or the registry did not answer.")
