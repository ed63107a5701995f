"""The calls that we make to a schema registry with Confluent's API."""

import json
from typing import Any
from urllib.parse import quote

from contextloop._errors import InvalidSetting, Unavailable
from contextloop._wire import http
from contextloop._wire.codec import BadRecord
from contextloop._wire.settings import Settings

_CONTENT_TYPE = "application/vnd.schemaregistry.v1+json"
_SCHEMA_NOT_FOUND = 40403


class Registry:
    def __init__(self, settings: Settings) -> None:
        self._url = settings.registry_url.rstrip("/")
        self._ca_file = settings.registry_ca_file
        self._headers = {"Content-Type": _CONTENT_TYPE, "Accept": f"{_CONTENT_TYPE}, application/json"}
        if settings.registry_token:
            self._headers["Authorization"] = f"Bearer {settings.registry_token}"
        elif settings.registry_username:
            credentials = settings.registry_username, settings.registry_password
            self._headers["Authorization"] = http.basic_authorization(*credentials)

    def register(self, subject: str, schema: str, timeout: float) -> int:
        """The schema's id under this subject. One that is there already needs only the right to read."""
        body = json.dumps({"schema": schema}).encode()
        path = f"subjects/{quote(subject, safe='')}"
        status, answer = self._call(path, timeout, body)
        if status == 404:
            status, answer = self._call(f"{path}/versions", timeout, body)
        if status in (409, 422):
            raise InvalidSetting(
                f"the schema registry at {self._url} refused our schema for {subject}: "
                f"{answer.get('message', status)!s:.300}; check its versions and compatibility level"
            )
        if status != 200 or not isinstance(answer.get("id"), int):
            raise self._failure(f"register {subject}", status)
        return int(answer["id"])

    def fetch(self, key: str, timeout: float) -> str:
        """The schema `ids/<id>` or `guids/<guid>`. Raises `BadRecord` only if the registry has none."""
        status, answer = self._call(f"schemas/{key}", timeout)
        if status == 200 and isinstance(answer.get("schema"), str):
            return str(answer["schema"])
        # A proxy or a wrong URL answers 404 too, and must not turn good events into dead letters.
        if status == 404:
            if answer.get("error_code") != _SCHEMA_NOT_FOUND:
                self.ping(timeout)
            raise BadRecord(f"the schema registry at {self._url} has no schema {key}")
        raise self._failure(f"fetch schema {key}", status)

    def ping(self, timeout: float) -> None:
        """Raises `Unavailable` unless a registry answers at the URL and accepts us."""
        status, _ = self._call("schemas/types", timeout)
        if status != 200:
            raise self._failure("use the schema registry", status)

    def _call(self, path: str, timeout: float, body: bytes | None = None) -> tuple[int, dict[str, Any]]:
        url = f"{self._url}/{path}"
        return http.call(
            "the schema registry",
            url,
            body=body,
            headers=self._headers,
            ca_file=self._ca_file,
            timeout=timeout,
        )

    def _failure(self, action: str, status: int) -> Unavailable:
        cure = "the registry_* credentials" if status in (401, 403) else "registry_url, with its path"
        return Unavailable(f"could not {action}: the registry at {self._url} answered {status}; check {cure}")
