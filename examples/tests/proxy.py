"""A TCP proxy that holds back replication. A stopped replica would not do: its kernel would still take the stream."""

import socket
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from socketserver import BaseRequestHandler, ThreadingTCPServer
from threading import Event, Thread


def pump(source: socket.socket, sink: socket.socket, passes: Callable[[bytes], bool]) -> None:
    with suppress(OSError):
        while data := source.recv(65536):
            if passes(data):
                sink.sendall(data)
    with suppress(OSError):
        sink.shutdown(socket.SHUT_RDWR)


@contextmanager
def stalling_proxy(host: str, port: int, trigger: bytes) -> Iterator[int]:
    """Yields its port. From the first `trigger` in the stream on, a replica's link is silent. Other clients pass."""
    stalled = Event()

    class Link(BaseRequestHandler):
        replicates = False

        def passes(self, data: bytes) -> bool:
            self.replicates |= b"PSYNC" in data
            if self.replicates and trigger in data:
                stalled.set()
            return not (self.replicates and stalled.is_set())

        def handle(self) -> None:
            with suppress(OSError), socket.create_connection((host, port)) as server:
                Thread(target=pump, args=(self.request, server, self.passes), daemon=True).start()
                pump(server, self.request, self.passes)

    class Proxy(ThreadingTCPServer):
        daemon_threads = True
        # A client may open its whole pool at once.
        request_queue_size = 128

    with Proxy((host, 0), Link) as proxy:
        Thread(target=proxy.serve_forever, daemon=True).start()
        try:
            yield proxy.server_address[1]
        finally:
            proxy.shutdown()
