"""Every metric of a gateway. `route` is a route's pattern, never a request's own path."""

from prometheus_client import Counter, Gauge, Histogram, disable_created_metrics

disable_created_metrics()  # type: ignore[no-untyped-call]

REQUESTS = Counter("contextloop_gateway_requests", "Requests answered.", ["route", "status"])
REQUEST_SECONDS = Histogram(
    "contextloop_gateway_request_seconds",
    "Time until an answer began.",
    ["route"],
    buckets=(0.001, 0.0025, 0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 1, 2.5, 10),
)
EVENTS = Counter("contextloop_gateway_events", "Events that Kafka has stored.", ["route"])
SUBSCRIBERS = Gauge("contextloop_gateway_subscribers", "Open event streams and WebSockets.")
CONTEXT_AGE = Gauge("contextloop_gateway_context_age_seconds", "How far the mirror is behind the events.")
STORE_BYTES = Gauge("contextloop_gateway_store_bytes", "Size of the mirror's RocksDB store.")
