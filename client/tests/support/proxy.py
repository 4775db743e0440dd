"""A proxy in front of the tests' Sayso, with the faults of a real network."""

from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import httpx2


class Proxy(ThreadingHTTPServer):
    """`faults` maps a route's last word to what befalls its next requests: a status, or "lost" for the answer."""

    def __init__(self, upstream):
        super().__init__(("127.0.0.1", 0), Handler)
        self.url, self.faults, self.seen = f"http://127.0.0.1:{self.server_port}", {}, []
        self.upstream = httpx2.Client(base_url=upstream, timeout=60)


class Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        route = self.path.partition("?")[0].rpartition("/")[2]
        body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        fault = (self.server.faults.get(route) or [None]).pop(0)
        if isinstance(fault, int):
            self._answer(fault, b"<h1>Not now</h1>")
            return
        response = self.server.upstream.request(self.command, self.path, content=body, headers=dict(self.headers))
        self.server.seen.append((route, response.status_code))
        if fault != "lost":
            self._answer(response.status_code, response.content)

    do_GET = do_POST

    def _answer(self, status, body):
        self.send_response(status)
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        self.wfile.write(body)

    def log_message(self, *_):
        pass
