import json
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest


class Endpoint(ThreadingHTTPServer):
    """A chat endpoint that says what a test tells it to, and holds its answer while `open` is clear."""

    def __init__(self):
        super().__init__(("127.0.0.1", 0), Handler)
        self.url = f"http://127.0.0.1:{self.server_port}/v1"
        self.requests = []
        self.open = threading.Event()
        self.open.set()
        self.say("It read the pages.")

    def say(self, content):
        self.answer = 200, json.dumps({"choices": [{"message": {"content": content}}]})

    @property
    def prompts(self):
        return [body["messages"][-1]["content"] for _, _, body in self.requests]


class Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        body = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        status, answer = self.server.answer
        self.server.requests.append((self.path, self.headers, body))
        self.server.open.wait(60)
        self.send_response(status)
        self.end_headers()
        self.wfile.write(answer.encode())

    def log_message(self, *arguments):
        pass


@pytest.fixture
def endpoint():
    with Endpoint() as server:
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        yield server
        server.open.set()
        server.shutdown()
