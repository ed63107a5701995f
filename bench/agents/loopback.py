"""A JSON server on loopback. The tasks' APIs and the players' interface are both one."""

import json
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from email.message import Message
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import Any
from urllib.parse import unquote

_BODY_BYTES = 65_536


class Refusal(Exception):
    def __init__(self, status: int, message: str) -> None:
        super().__init__(message)
        self.status = status


@dataclass(frozen=True)
class Request:
    method: str
    path: str
    headers: Message
    text: str

    def json(self) -> dict[str, Any]:
        try:
            body = json.loads(self.text or "{}", strict=False)
        except ValueError as error:
            raise Refusal(400, f"the body is not JSON: {error}") from None
        if not isinstance(body, dict):
            raise Refusal(400, "the body must be a JSON object")
        return body


@contextmanager
def serving(answer: Callable[[Request], Any], port: int = 0) -> Iterator[int]:
    """Serve on a thread, and give the port. `answer` returns the reply's JSON, or raises a `Refusal`."""

    class Handler(BaseHTTPRequestHandler):
        def reply(self) -> None:
            try:
                status, body = 200, answer(self.read())
            except Refusal as refusal:
                status, body = refusal.status, {"error": str(refusal)}
            content = json.dumps(body).encode() + b"\n"
            self.send_response(status)
            self.send_header("Content-Type", "application/json")
            self.send_header("Content-Length", str(len(content)))
            self.end_headers()
            self.wfile.write(content)

        def read(self) -> Request:
            length = self.headers.get("Content-Length", "0")
            if not length.isdecimal() or int(length) > _BODY_BYTES:
                raise Refusal(413, f"a body may have up to {_BODY_BYTES} bytes")
            text = self.rfile.read(int(length)).decode(errors="replace")
            return Request(self.command, unquote(self.path.partition("?")[0]).rstrip("/"), self.headers, text)

        do_GET = do_POST = do_PUT = do_PATCH = do_DELETE = reply

        def log_message(self, *arguments: Any) -> None:
            pass

    with ThreadingHTTPServer(("127.0.0.1", port), Handler) as server:
        threading.Thread(target=server.serve_forever, args=(0.02,), daemon=True).start()
        try:
            yield server.server_port
        finally:
            server.shutdown()
