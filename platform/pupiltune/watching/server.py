"""Serves a web app on loopback, to the user who started it alone: the pages show patients' images."""

import os
import socketserver
import threading
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit
from wsgiref.simple_server import WSGIRequestHandler, WSGIServer, make_server
from wsgiref.types import StartResponse, WSGIApplication, WSGIEnvironment

from pupiltune_spaces.errors import InputError

_PORTS_TRIED = 20


class _Handler(WSGIRequestHandler):
    def log_message(self, format: str, *args: Any) -> None:
        pass


class _Server(socketserver.ThreadingMixIn, WSGIServer):
    daemon_threads = True
    request_queue_size = 64

    def verify_request(self, request: Any, client_address: Any) -> bool:
        """A login node's loopback is everyone's. Linux tells whose socket is calling, an SSH tunnel's too."""
        if not (tables := list(Path("/proc/net").glob("tcp*"))):
            return True
        ends = f":{client_address[1]:04X}", f":{self.server_port:04X}"
        rows = [line.split() for table in tables for line in table.read_text().splitlines()[1:]]
        established = "01"
        owners = {int(row[7]) for row in rows if (row[1][-5:], row[2][-5:], row[3]) == (*ends, established)}
        return bool(owners) and owners <= {os.getuid(), 0}


@contextmanager
def serving(app: WSGIApplication, first_port: int) -> Iterator[str]:
    """Yields the address, on the first free port from `first_port` on."""

    def guarded(request: WSGIEnvironment, respond: StartResponse) -> Iterable[bytes]:
        # A web site can have its own name point at loopback.
        if urlsplit(f"//{request.get('HTTP_HOST', '')}").hostname in ("127.0.0.1", "localhost"):
            return app(request, respond)
        respond("403 Forbidden", [("Content-Type", "text/plain")])
        return [b"Open this page as localhost or 127.0.0.1."]

    for port in range(first_port, first_port + _PORTS_TRIED):
        try:
            server = make_server("127.0.0.1", port, guarded, _Server, _Handler)
            break
        except (OSError, OverflowError) as error:
            problem = error
    else:
        raise InputError(
            f"No port from {first_port} to {port} can be used ({problem}). Choose another --port."
        )
    with server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        try:
            yield f"http://127.0.0.1:{server.server_port}"
        finally:
            server.shutdown()
