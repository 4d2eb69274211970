"""The loopback servers that stand in for the function URLs and for CloudFront."""

import threading
from collections.abc import Callable
from typing import Any

from botocore.exceptions import ClientError
from flask import Request, Response
from werkzeug.serving import WSGIRequestHandler, make_server

from tallyboard.api.web.browsers import refuse_foreign_pages
from tallyboard.api.web.responses import error_response
from tallyboard.api.web.server import listen
from tallyboard.core.errors import TallyError
from tallyboard.core.settings import Settings


class Quiet(WSGIRequestHandler):
    disable_nagle_algorithm = True

    def log(self, *_: Any) -> None:
        pass  # Its line would hold the query, and so a note's text.


class Front:
    def __init__(self, port: int, settings: Settings) -> None:
        self._listener, self.url = listen("127.0.0.1", port)
        self._settings = settings
        self._stop: Callable[[], None] = lambda: None

    def serve(self, answer: Callable[[Request], Response]) -> None:
        def app(environ: dict[str, Any], start_response: Any) -> Any:
            request = Request(environ)
            try:
                refuse_foreign_pages(request, self._settings)
                response = answer(request)
            except TallyError as error:
                response = error_response(error, self.url)
            return response(environ, start_response)

        fd = self._listener.fileno()
        server = make_server("127.0.0.1", 0, app, threaded=True, request_handler=Quiet, fd=fd)
        threading.Thread(target=server.serve_forever, args=[0.05], daemon=True).start()
        self._stop = server.shutdown

    def close(self) -> None:
        self._stop()
        self._listener.close()


def from_bucket(s3: Any, bucket: str, request: Request) -> Response:
    try:
        found = s3.get_object(Bucket=bucket, Key=request.path.lstrip("/") or "index.html")
    except ClientError:
        return Response("Access Denied", 403)
    headers = {"Cache-Control": found["CacheControl"]}
    return Response(found["Body"].read(), 200, headers, content_type=found["ContentType"])
