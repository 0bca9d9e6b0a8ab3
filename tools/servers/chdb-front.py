"""Serves chdb, ClickHouse's embedded build, through as much of the HTTP interface as a client needs."""

import os
import queue
import re
import sys
import tempfile
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qsl, urlsplit

import chdb

port, folder = int(sys.argv[1]), sys.argv[2]
NOT_SETTINGS = {"query", "query_id", "database", "default_format", "wait_end_of_query"}
idle = queue.LifoQueue()
for _ in range(4):
    idle.put(chdb.connect(os.path.join(folder, "data")))


def run(connection, parameters, body):
    settings = [f"{name} = '{value}'" for name, value in parameters.items() if name not in NOT_SETTINGS]
    if settings:
        connection.query("SET " + ", ".join(settings))
    sql = parameters.get("query")
    if sql is None:
        return connection.query(body.decode(), parameters.get("default_format", "TabSeparated")).bytes()
    head, data_format = re.fullmatch(r"(.*) FORMAT (\w+)\s*", sql, re.S).groups()
    with tempfile.NamedTemporaryFile(dir=folder) as rows:
        rows.write(body)
        rows.flush()
        return connection.query(f"{head} FROM INFILE '{rows.name}' FORMAT {data_format}").bytes()


class Front(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def do_POST(self):
        body = self.read_body()
        connection = idle.get()
        try:
            status, reply = 200, run(connection, dict(parse_qsl(urlsplit(self.path).query)), body)
        except Exception as error:
            status, reply = 500, str(error).encode()
        finally:
            idle.put(connection)
        self.send_response(status)
        self.send_header("Content-Length", str(len(reply)))
        self.end_headers()
        self.wfile.write(reply)

    def read_body(self):
        if "Content-Length" in self.headers:
            return self.rfile.read(int(self.headers["Content-Length"]))
        chunks = []
        while size := int(self.rfile.readline(), 16):
            chunks.append(self.rfile.read(size))
            self.rfile.readline()
        self.rfile.readline()
        return b"".join(chunks)

    def log_message(self, *_):
        pass


ThreadingHTTPServer(("127.0.0.1", port), Front).serve_forever()
