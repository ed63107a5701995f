"""A gateway client's stream of changes, against a stand-in on loopback."""

import queue
import socket
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer
from urllib.parse import parse_qs, urlsplit

from contextloop._client.http.change_stream import ChangeStream
from contextloop._client.http.connection import GatewayConnection
from contextloop._client.http.protocol import KEEP_ALIVE_SECONDS, MAX_PATTERNS
from contextloop._client.subjects import Subjects
from contextloop._wire.settings import Settings
from tests.support.kafka import PATIENCE


def test_a_watch_of_more_subjects_than_a_gateway_takes_hears_of_just_those():
    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            asked.extend(parse_qs(urlsplit(self.path).query)["subject"])
            self.send_response(200)
            self.end_headers()
            self.wfile.write(b'retry: 1000\n\ndata: "doc/other"\n\ndata: "ticket/7"\n\n')

    asked, heard = [], queue.Queue()
    subjects = Subjects(f"ticket/{number}" for number in range(MAX_PATTERNS + 1))
    with HTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.handle_request, daemon=True).start()
        connection = GatewayConnection(Settings(brokers=f"http://127.0.0.1:{server.server_port}"), None)
        stream = ChangeStream(connection, subjects, heard.put)
        try:
            assert heard.get(timeout=PATIENCE) == "ticket/7"
        finally:
            stream.close()
    assert asked == ["*"]


def test_a_change_is_heard_at_once_from_an_unchunked_stream_and_closing_hangs_up():
    heard = queue.Queue()
    with socket.create_server(("127.0.0.1", 0)) as server:
        settings = Settings(brokers=f"http://127.0.0.1:{server.getsockname()[1]}")
        stream = ChangeStream(GatewayConnection(settings, None), Subjects(), heard.put)
        with server.accept()[0] as peer, peer.makefile("rb") as request:
            # This is shorter than the stream's own time-out, which would also hang up.
            peer.settimeout(2 * KEEP_ALIVE_SECONDS)
            try:
                while request.readline().strip():
                    pass
                peer.sendall(b'HTTP/1.0 200 OK\r\n\r\nretry: 1000\n\ndata: "doc/a"\r\n\r\ndata: "do')
                assert heard.get(timeout=PATIENCE) == "doc/a"
                peer.sendall(b'c/b"\n\n')
                assert heard.get(timeout=PATIENCE) == "doc/b"
            finally:
                stream.close()
            assert request.read() == b""
