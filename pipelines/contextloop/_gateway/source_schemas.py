"""The outline of each foreign format, for OpenAPI. Their senders' specifications define the rest."""

from contextloop._gateway.event_schema import Schema

_TEXT = {"type": "string"}
_TIME = {"type": "string", "format": "date-time"}
_TEXTS = {"type": "object", "additionalProperties": _TEXT}
_STATUS = {"enum": ["firing", "resolved"]}


def _object(*required: str, **properties: Schema) -> Schema:
    return {"type": "object", "required": list(required), "properties": properties}


def _array(items: Schema) -> Schema:
    return {"type": "array", "items": items}


_ALERT = _object(
    "labels",
    labels=_object(alertname=_TEXT, instance=_TEXT, service=_TEXT) | {"additionalProperties": _TEXT},
    status=_STATUS,
    annotations=_TEXTS,
    startsAt=_TIME,
    endsAt=_TIME,
)
_CLOUDEVENT = _object(
    "specversion",
    "id",
    "source",
    "type",
    specversion={"const": "1.0"},
    id=_TEXT,
    source=_TEXT,
    type=_TEXT,
    subject=_TEXT,
    time=_TIME,
    data={},
)
_HOOK = _object(
    "hook_event_name",
    "session_id",
    hook_event_name={"type": "string", "examples": ["PreToolUse", "PostToolUse", "PostToolUseFailure"]},
    session_id=_TEXT,
    cwd=_TEXT,
    tool_name=_TEXT,
    tool_input=_object(),
    tool_response={},
    error=_TEXT,
)

ALERTMANAGER = {"application/json": _object("alerts", alerts=_array(_ALERT), status=_STATUS)}
CLAUDE_CODE = {"application/json": _HOOK}
CLOUDEVENTS = {
    "application/cloudevents+json": _CLOUDEVENT,
    "application/cloudevents-batch+json": _array(_CLOUDEVENT),
    "application/json": {"description": "In binary mode: the data, with the attributes in `ce-` headers."},
}
GITHUB = {"application/json": _object(repository=_object("name", "full_name", name=_TEXT, full_name=_TEXT))}
GITHUB_EVENT = {
    "name": "X-GitHub-Event",
    "in": "header",
    "required": True,
    "schema": {"type": "string", "minLength": 1, "examples": ["push", "release", "deployment_status"]},
}
TRACES = {
    "application/json": _object(
        resourceSpans=_array(_object(scopeSpans=_array(_object(spans=_array(_object())))))
    ),
    "application/x-protobuf": {"type": "string", "format": "binary"},
}
