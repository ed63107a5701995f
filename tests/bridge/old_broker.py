"""A proxy that makes a real broker look like one from before topics had ids."""

import contextlib
import socket
import socketserver
import struct
import threading

API_VERSIONS = 18
NEWEST = {1: 11, 3: 8}  # Fetch and Metadata, by their API keys.


def frames(connection):
    with contextlib.suppress(OSError), connection.makefile("rb") as stream:
        while size := stream.read(4):
            yield stream.read(int.from_bytes(size))


def older(reply):
    """An ApiVersions v3 reply: an id, an error code, a count plus one, then seven bytes for each API."""
    reply = bytearray(reply)
    for at in range(7, 7 * reply[6], 7):
        key, _, newest = struct.unpack_from(">hhh", reply, at)
        struct.pack_into(">h", reply, at + 4, NEWEST.get(key, newest))
    return bytes(reply)


@contextlib.contextmanager
def without_topic_ids(broker):
    """The address of a proxy for this one broker, whose replies name the proxy in its place."""
    host, _, port = broker.rpartition(":")

    class Relay(socketserver.BaseRequestHandler):
        def handle(self):
            real, ours = (host.encode() + int(each).to_bytes(4) for each in (port, proxy.server_address[1]))
            with socket.create_connection((host, int(port))) as upstream, contextlib.suppress(OSError):
                replies = frames(upstream)
                for request in frames(self.request):
                    upstream.sendall(len(request).to_bytes(4) + request)
                    reply = next(replies, b"").replace(real, ours)
                    if int.from_bytes(request[:2]) == API_VERSIONS:
                        reply = older(reply)
                    self.request.sendall(len(reply).to_bytes(4) + reply)

    with socketserver.ThreadingTCPServer((host, 0), Relay) as proxy:
        proxy.daemon_threads = True
        threading.Thread(target=proxy.serve_forever, daemon=True).start()
        yield f"{host}:{proxy.server_address[1]}"
        proxy.shutdown()
