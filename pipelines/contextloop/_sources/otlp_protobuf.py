"""The spans of an OTLP trace request in protobuf."""

import functools
from collections.abc import Iterable, Iterator
from typing import Any

from google.protobuf import descriptor_pb2, descriptor_pool, message_factory
from google.protobuf.message import DecodeError
from opentelemetry.proto.common.v1 import common_pb2
from opentelemetry.proto.resource.v1 import resource_pb2
from opentelemetry.proto.trace.v1 import trace_pb2

from contextloop._errors import InvalidEvent
from contextloop._sources.span import Span


def protobuf_spans(body: bytes) -> Iterator[Span]:
    """Raises `InvalidEvent`."""
    try:
        request = _request_class().FromString(body)
    except DecodeError:
        raise InvalidEvent("not an OTLP trace request in protobuf") from None
    for group in request.resource_spans:
        resource = _attributes(group.resource.attributes)
        for scope in group.scope_spans:
            for span in scope.spans:
                read = Span(
                    span.trace_id.hex(),
                    span.span_id.hex(),
                    span.parent_span_id.hex(),
                    _text(span.name),
                    span.start_time_unix_nano,
                    span.end_time_unix_nano,
                    _attributes(span.attributes),
                    resource,
                    is_server=span.kind == trace_pb2.Span.SPAN_KIND_SERVER,
                    is_error=span.status.code == trace_pb2.Status.STATUS_CODE_ERROR,
                    status_message=_text(span.status.message),
                )
                for event in span.events:
                    read.add_event(_text(event.name), _attributes(event.attributes))
                yield read


@functools.cache
def _request_class() -> Any:
    """OTLP's own message, with each string declared as bytes.

    An exporter that shortens a value may cut a character in two, and protobuf refuses a whole message for one
    string that is not UTF-8.
    """
    pool = descriptor_pool.DescriptorPool()
    for module in (common_pb2, resource_pb2, trace_pb2):
        file = descriptor_pb2.FileDescriptorProto.FromString(module.DESCRIPTOR.serialized_pb)
        messages = list(file.message_type)
        for message in messages:
            messages += message.nested_type
            for field in message.field:
                if field.type == field.TYPE_STRING:
                    field.type = field.TYPE_BYTES
        pool.Add(file)
    return message_factory.GetMessageClass(
        pool.FindMessageTypeByName(trace_pb2.TracesData.DESCRIPTOR.full_name)
    )


def _text(data: bytes) -> str:
    return data.decode(errors="replace")


def _attributes(pairs: Iterable[Any]) -> dict[str, Any]:
    return {_text(pair.key): _value(pair.value) for pair in pairs}


def _value(value: Any) -> Any:
    match value.WhichOneof("value"):
        case "array_value":
            return [_value(item) for item in value.array_value.values]
        case "kvlist_value":
            return _attributes(value.kvlist_value.values)
        case "string_value":
            return _text(value.string_value)
        case "bool_value" | "int_value" | "double_value" as kind:
            return getattr(value, kind)
    return None
