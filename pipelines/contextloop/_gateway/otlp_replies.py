"""The answers of `/v1/traces`, which OTLP wants in the encoding of the request."""

import dataclasses
from typing import Any

import msgspec
from opentelemetry.proto.collector.trace.v1.trace_service_pb2 import (
    ExportTracePartialSuccess,
    ExportTraceServiceResponse,
)
from starlette.datastructures import Headers
from starlette.responses import Response

from contextloop._gateway.refusals import Refusal, documented
from contextloop._sources.spans import OddSpans

PATH = "/v1/traces"
PROTOBUF = "application/x-protobuf"
RESPONSES: dict[int | str, dict[str, Any]] = {
    200: {"content": {"application/json": {"schema": {"type": "object"}}, PROTOBUF: {}}},
    **{
        status: response | {"content": {PROTOBUF: {}}}
        for status, response in documented(400, 401, 403, 413, 415, 503).items()
    },
}


def is_protobuf(headers: Headers) -> bool:
    return "protobuf" in headers.get("content-type", "").lower()


def accepted(headers: Headers, odd: OddSpans | None) -> Response:
    """A full success, or a partial one that says how many spans were left out and why the first was."""
    if is_protobuf(headers):
        partial = ExportTracePartialSuccess(rejected_spans=odd.count, error_message=str(odd)) if odd else None
        body = ExportTraceServiceResponse(partial_success=partial).SerializeToString()
        return Response(body, media_type=PROTOBUF)
    reply = {"partialSuccess": {"rejectedSpans": odd.count, "errorMessage": str(odd)}} if odd else {}
    return Response(msgspec.json.encode(reply), media_type="application/json")


def refused(headers: Headers, refusal: Refusal) -> Response:
    """A `google.rpc.Status`, whose `message` exporters log. In JSON it has our usual fields too."""
    status, message = 400 if refusal.status == 422 else refusal.status, str(refusal)
    if status == 413:
        message += "; in an SDK, lower OTEL_BSP_MAX_EXPORT_BATCH_SIZE"
    if is_protobuf(headers):
        # A `Status` with only its message, which is field 2, has the same bytes as this.
        body = ExportTracePartialSuccess(error_message=message).SerializeToString()
        return Response(body, status, refusal.headers, PROTOBUF)
    body = msgspec.json.encode(dataclasses.asdict(refusal.problem) | {"message": message})
    return Response(body, status, refusal.headers, "application/json")
