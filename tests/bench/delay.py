"""An operation on a database that is 20 ms away, against a bare route that sends SELECT 1."""

import socket
import threading
import time
from contextlib import suppress
from urllib.parse import urlsplit

from tests.bench.overhead import measure

DRIVERS = ("http", "pipeline")
ROUNDS = 150
DELAY_SECONDS = 0.02


def relay(client, port):
    """A round trip is delayed once, however many packets its request takes."""
    is_answered = threading.Event()
    is_answered.set()

    def pump(source, sink, before):
        with suppress(OSError):
            while data := source.recv(1 << 16):
                before()
                sink.sendall(data)
            sink.shutdown(socket.SHUT_RDWR)

    def hold():
        if is_answered.is_set():
            is_answered.clear()
            time.sleep(DELAY_SECONDS)

    with client, socket.create_connection(("127.0.0.1", port)) as server:
        for each in client, server:
            each.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        threading.Thread(target=pump, args=[server, client, is_answered.set], daemon=True).start()
        pump(client, server, hold)


def run(driver, new_database):
    database = new_database()
    port = urlsplit(database).port
    with socket.create_server(("127.0.0.1", 0)) as listener:

        def accept():
            with suppress(OSError):
                while True:
                    threading.Thread(
                        target=relay, args=[listener.accept()[0], port], daemon=True
                    ).start()

        threading.Thread(target=accept, daemon=True).start()
        far = database.replace(str(port), str(listener.getsockname()[1]))
        return measure(far, "/bare/select", ROUNDS, 1.3)
