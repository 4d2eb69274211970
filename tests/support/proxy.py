"""An HTTP proxy on loopback that misbehaves on request, between a client and a real server."""

import http.client
import threading
from collections import deque
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer


class FaultyProxy:
    """Each entry of `faults` is used for one request, and then requests pass untouched.

    A fault is "pass", "lose_reply", "hang" (after forwarding), "drip", or an HTTP status.
    """

    def __init__(self, port):
        self.faults = deque()
        self.requests = []
        self.closing = threading.Event()
        proxy = self

        class Handler(BaseHTTPRequestHandler):
            def relay(self):
                body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
                proxy.requests.append(self.headers)
                fault = proxy.faults.popleft() if proxy.faults else "pass"
                if isinstance(fault, int):
                    return self.answer(fault, b'{"Message":"Rate Exceeded."}')
                upstream = http.client.HTTPConnection("127.0.0.1", port, timeout=30)
                headers = {**self.headers, "Accept-Encoding": "identity"}
                upstream.request(self.command, self.path, body, headers)
                response = upstream.getresponse()
                reply = response.read()
                upstream.close()
                if fault == "hang":
                    proxy.closing.wait(30)
                elif fault == "drip":
                    self.drip()
                elif fault == "pass":
                    self.answer(response.status, reply)
                return None

            def answer(self, status, body, length=None):
                self.send_response(status)
                self.send_header("Content-Type", "application/json")
                self.send_header("Content-Length", str(length or len(body)))
                self.end_headers()
                self.wfile.write(body)

            def drip(self):
                self.answer(200, b"", length=10_000)
                while not proxy.closing.wait(0.05):
                    self.wfile.write(b" ")

            def log_message(self, *_):
                pass

            do_GET = do_POST = do_PATCH = do_PUT = do_DELETE = relay  # noqa: N815

        self._server = ThreadingHTTPServer(("127.0.0.1", 0), Handler)
        self._server.handle_error = lambda *_: None  # A client that gave up is the point.
        self.port = self._server.server_port

    def __enter__(self):
        threading.Thread(target=self._server.serve_forever, args=[0.01], daemon=True).start()
        return self

    def __exit__(self, *_):
        self.closing.set()
        self._server.shutdown()
        self._server.server_close()
