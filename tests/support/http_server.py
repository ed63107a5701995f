"""A loopback HTTP server that keeps its connections open, and records each request."""

import os
import threading
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer


def use_proxies(monkeypatch, **variables):
    """Make these the only proxy variables in the environment."""
    for name in [name for name in os.environ if name.lower().endswith("_proxy")]:
        monkeypatch.delenv(name)
    for name, value in variables.items():
        monkeypatch.setenv(name, value)


@contextmanager
def recording(*answers, tls=None):
    """Yields the URL and the requests. Each answer is a status and headers, or None to hang up.

    Once the answers are used up, it answers 200. Every body is `{"n": <the request's number>}`.
    """
    script, requests = iter(answers), []

    class Handler(BaseHTTPRequestHandler):
        protocol_version = "HTTP/1.1"

        def do_GET(self):
            body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
            requests.append((self.command, self.path, self.headers, body, self.client_address))
            if (answer := next(script, (200, {}))) is None:
                self.close_connection = True
                return
            data = b'{"n": %d}' % len(requests)
            self.send_response(answer[0])
            for name, value in {**answer[1], "Content-Length": len(data)}.items():
                self.send_header(name, value)
            self.end_headers()
            self.wfile.write(data)

        do_POST = do_CONNECT = do_GET

        def log_message(self, *_):
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        if tls:
            server.socket = tls.wrap_socket(server.socket, server_side=True)
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        try:
            yield f"{'https' if tls else 'http'}://127.0.0.1:{server.server_port}", requests
        finally:
            server.shutdown()
