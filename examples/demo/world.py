"""What the agents work on: a SQLite database, and a payments service that can be stopped."""

import http.client
import sqlite3
import threading
from contextlib import closing
from datetime import datetime
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import contextloop

_SHOP = """
    CREATE TABLE orders (id INTEGER, amount_cents INTEGER);
    CREATE TABLE customers (id INTEGER, email_address TEXT);
    CREATE TABLE invoices (customer TEXT, due TEXT);
    INSERT INTO orders VALUES (1, 4900), (2, 1250);
    INSERT INTO customers VALUES (1, 'kim@example.com');
"""
_HANDBOOK = {"invoices": "Billing takes dates such as 31.12.2027."}


class Shop:
    """The agents' tools."""

    def __init__(self, database: Path, payments_port: int) -> None:
        self._database = database
        self._payments_port = payments_port
        with closing(sqlite3.connect(database)) as connection:
            connection.executescript(_SHOP)

    def sql(self, query: str) -> list[tuple]:
        with closing(sqlite3.connect(self._database)) as connection:
            return connection.execute(query).fetchall()

    @contextloop.tool(read_only=True)
    def list_columns(self, table: str) -> list[str]:
        with closing(sqlite3.connect(self._database)) as connection:
            return [name for (name,) in connection.execute("SELECT name FROM pragma_table_info(?)", [table])]

    def create_invoice(self, customer: str, due: str) -> str:
        try:
            day = datetime.strptime(due, "%d.%m.%Y").date()
        except ValueError:
            raise ValueError("400 invalid_request: due") from None
        with closing(sqlite3.connect(self._database)) as connection, connection:
            number = connection.execute("INSERT INTO invoices VALUES (?, ?)", [customer, str(day)]).lastrowid
        return f"invoice {number}"

    def read_handbook(self, topic: str) -> str:
        return _HANDBOOK[topic]

    @contextloop.tool(dependency="payments")
    def charge(self, order: int) -> str:
        with closing(http.client.HTTPConnection("127.0.0.1", self._payments_port, timeout=5)) as connection:
            connection.request("POST", f"/charges/{order}")
            return connection.getresponse().read().decode()


class Payments:
    """An HTTP service on loopback. While it is stopped, connections to its port are refused."""

    def __init__(self) -> None:
        self.port = 0
        self.start()

    def start(self) -> None:
        self._server = ThreadingHTTPServer(("127.0.0.1", self.port), _Charges)
        self.port = self._server.server_port
        threading.Thread(target=self._server.serve_forever, args=[0.05], daemon=True).start()

    def stop(self) -> None:
        self._server.shutdown()
        self._server.server_close()


class _Charges(BaseHTTPRequestHandler):
    def do_POST(self) -> None:
        self.send_response(200)
        self.end_headers()
        self.wfile.write(b"paid")

    def log_message(self, *_arguments: object) -> None:
        pass
