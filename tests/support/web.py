"""A real HTTP server on loopback."""

import json
import threading
from contextlib import contextmanager
from dataclasses import dataclass, field
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qsl, urlsplit


@dataclass
class Request:
    path: str
    query: dict
    headers: dict
    body: bytes

    @property
    def json(self):
        return json.loads(self.body or "{}")


@dataclass
class Reply:
    # Bytes are sent as they are, and anything else as JSON.
    body: object = b""
    status: int = 200
    headers: dict = field(default_factory=dict)
    # Send only so many bytes of the body, and then hang up.
    cut_at: int | None = None


@dataclass
class Site:
    url: str
    answer: object
    requests: list = field(default_factory=list)


class Waits(threading.Event):
    """Notes each wait instead of spending it."""

    def __init__(self):
        super().__init__()
        self.seconds = []

    def wait(self, timeout=None):
        self.seconds.append(timeout)
        return False


@contextmanager
def serve(answer):
    """`answer` takes a Request, and returns a Reply or just its body. It may be replaced on the Site."""

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            parts = urlsplit(self.path)
            headers = {name.lower(): value for name, value in self.headers.items()}
            body = self.rfile.read(int(headers.get("content-length", 0)))
            request = Request(parts.path, dict(parse_qsl(parts.query, keep_blank_values=True)), headers, body)
            site.requests.append(request)
            reply = site.answer(request)
            reply = reply if isinstance(reply, Reply) else Reply(reply)
            content = reply.body if isinstance(reply.body, bytes) else json.dumps(reply.body).encode()
            self.send_response(reply.status)
            for name, value in ({"Content-Length": len(content)} | reply.headers).items():
                self.send_header(name, str(value))
            self.end_headers()
            self.wfile.write(content[: reply.cut_at])

        do_POST = do_GET

        def log_message(self, *arguments):
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        site = Site(f"http://127.0.0.1:{server.server_port}", answer)
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        try:
            yield site
        finally:
            server.shutdown()
