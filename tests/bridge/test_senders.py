"""Real senders, end to end: an OpenTelemetry SDK through a Collector, and Alertmanager."""

import contextlib
import json
import urllib.request
from datetime import UTC, datetime

import pytest
import yaml
from opentelemetry.exporter.otlp.proto.http.trace_exporter import OTLPSpanExporter
from opentelemetry.sdk.trace import TracerProvider
from opentelemetry.sdk.trace.export import BatchSpanProcessor

from contextloop._local.process import free_ports, is_listening
from tests.support.gateway import Gateway
from tests.support.kafka import PATIENCE, wait_until
from tests.support.programs import server

BATCH = {"sizer": "items", "min_size": 64, "max_size": 128, "flush_timeout": "200ms"}


def call(url, value=None):
    data = None if value is None else json.dumps(value).encode()
    request = urllib.request.Request(url, data, {"Content-Type": "application/json"})
    with urllib.request.build_opener(urllib.request.ProxyHandler({})).open(
        request, timeout=PATIENCE
    ) as answer:
        return json.loads(answer.read() or "null")


@pytest.fixture(scope="module")
def gateway(loops, tmp_path_factory):
    with Gateway(loops.settings, tmp_path_factory.mktemp("gateway") / "data") as gateway:
        yield gateway.wait_ready().url


def trace_one_success_and_one_failure(port, tool):
    provider = TracerProvider()
    provider.add_span_processor(BatchSpanProcessor(OTLPSpanExporter(f"http://127.0.0.1:{port}/v1/traces")))
    tracer = provider.get_tracer("agent")
    attributes = {
        "gen_ai.operation.name": "execute_tool",
        "gen_ai.tool.name": tool,
        "gen_ai.conversation.id": tool,
    }
    with tracer.start_as_current_span("chat"):
        with tracer.start_as_current_span(f"execute_tool {tool}", attributes=attributes):
            pass
        with (
            contextlib.suppress(LookupError),
            tracer.start_as_current_span("execute_tool", attributes=attributes),
        ):
            raise LookupError("order 7 not found")
    provider.shutdown()


def test_a_failing_span_reaches_the_tools_by_each_way_out_of_a_collector(scene, gateway, tmp_path):
    topics = {encoding: scene.topic(encoding) for encoding in ("otlp_proto", "otlp_json")}
    exporters = {
        "otlp_http/protobuf": {"endpoint": gateway, "sending_queue": {"batch": BATCH}},
        "otlp_http/json": {"endpoint": gateway, "encoding": "json", "compression": "none"},
    }
    for encoding, topic in topics.items():
        traces = {"topic": scene.settings.name(topic), "encoding": encoding}
        exporters[f"kafka/{encoding}"] = {"brokers": scene.settings.broker_list(), "traces": traces}
    ports = dict(zip((name.partition("/")[2] for name in exporters), free_ports(len(exporters)), strict=True))
    config = {
        "receivers": {
            f"otlp/{way}": {"protocols": {"http": {"endpoint": f"127.0.0.1:{port}"}}}
            for way, port in ports.items()
        },
        "exporters": exporters,
        "service": {
            "telemetry": {"metrics": {"level": "none"}},
            "pipelines": {
                f"traces/{way}": {"receivers": [f"otlp/{way}"], "exporters": [exporter]}
                for way, exporter in zip(ports, exporters, strict=True)
            },
        },
    }
    (tmp_path / "otel.yaml").write_text(yaml.safe_dump(config))
    with server("otelcol", ["--config", tmp_path / "otel.yaml"], ports["json"], tmp_path):
        scene.bridge(*({"topic": topic, "format": "otlp"} for topic in topics.values()))
        for way, port in ports.items():
            wait_until(lambda port=port: is_listening(port), "the Collector")
            trace_one_success_and_one_failure(port, way)

        def counts():
            return {
                row["tool"]: (row["calls"], row["failures"]) for row in call(f"{gateway}/v1/tools")["tools"]
            }

        wait_until(lambda: counts() == dict.fromkeys(ports, (2, 1)), "the four tools")
    assert "order 7 not found" in call(f"{gateway}/v1/context/run/otlp_proto")["text"]


def test_alertmanager_opens_and_resolves_an_incident(scene, gateway, tmp_path):
    (port,) = free_ports(1)
    config = {
        "route": {"receiver": "contextloop", "group_wait": "0s", "group_interval": "1s"},
        "receivers": [{"name": "contextloop", "webhook_configs": [{"url": f"{gateway}/v1/alertmanager"}]}],
    }
    (tmp_path / "am.yaml").write_text(yaml.safe_dump(config))
    arguments = [
        f"--config.file={tmp_path / 'am.yaml'}",
        f"--storage.path={tmp_path / 'am'}",
        f"--web.listen-address=127.0.0.1:{port}",
        "--cluster.listen-address=",
    ]
    alerts = f"http://127.0.0.1:{port}/api/v2/alerts"
    alert = {"labels": {"alertname": "HighCpu", "instance": "i-0abc", "service": "checkout"}}
    with server("prometheus-alertmanager", arguments, port, tmp_path):
        call(alerts, [{**alert, "annotations": {"summary": "cpu at 95%"}}])
        (incident,) = scene.wait_events("service/checkout", 1).incidents
        assert (incident.kind, incident.resolved) == ("HighCpu", None)
        wait_until(
            lambda: "cpu at 95%" in call(f"{gateway}/v1/context/instance/i-0abc")["text"], "the alert's text"
        )

        call(alerts, [{**alert, "endsAt": datetime.now(UTC).isoformat()}])
        (incident,) = scene.wait_events("instance/i-0abc", 2).incidents
        assert incident.resolved is not None
