"""Clients that hold a connection to a server on loopback, and get on with nothing."""

import socket

from tallyboard.api.web.connections import most_connections

SENT = {
    "idle": b"",
    "lingering": b"GET /healthz HTTP/1.1\r\nHost: 127.0.0.1\r\nConnection: close\r\n\r\n",
    "half a head": b"GET /healthz HTTP/1.1\r\nHost: 127.",
    "half a body": b"POST /v1/tasks HTTP/1.1\r\nHost: 127.0.0.1\r\nContent-Length: 99\r\n\r\n{",
}


def long_poll(key):
    head = f"Host: 127.0.0.1\r\nAuthorization: Bearer {key}"
    return f"GET /v1/events?wait=25 HTTP/1.1\r\n{head}\r\n\r\n".encode()


def crowd(stack, port, requests):
    most_connections()  # For the limit on open files.
    connections = []
    for request in requests:
        connections.append(stack.enter_context(socket.create_connection(("127.0.0.1", port), 20)))
        connections[-1].sendall(request)
    return connections
