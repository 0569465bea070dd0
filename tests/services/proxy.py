"""A TCP proxy on loopback that delays, cuts, stalls and refuses."""

import socket
import threading
import time
from contextlib import suppress


class Proxy:
    """Set its attributes at any time. Each fault is counted down as it is used."""

    def __init__(self, upstream):
        self.upstream = upstream
        self.delay = 0.0  # seconds added to each request
        self.after = 0  # bytes that a connection carries before it is cut or stalls
        self.cuts = self.stalls = 0
        self.statuses = []  # HTTP statuses with which to answer the next requests
        self.on_cut = None
        self.received = 0
        self.requests = []
        self.listener = socket.create_server(("127.0.0.1", 0), backlog=256)
        self.port = self.listener.getsockname()[1]

    def __enter__(self):
        threading.Thread(target=self._accept, daemon=True).start()
        return self

    def __exit__(self, *_):
        self._close(self.listener)

    @staticmethod
    def _close(*sockets):
        for each in sockets:
            with suppress(OSError):
                each.shutdown(socket.SHUT_RDWR)
            each.close()

    def _accept(self):
        with suppress(OSError):
            while True:
                client = self.listener.accept()[0]
                server = socket.create_connection(("127.0.0.1", self.upstream))
                for each in (client, server):
                    each.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
                # Else megabytes that a sample never reads would count as carried, and use up a cut.
                client.setsockopt(socket.SOL_SOCKET, socket.SO_SNDBUF, 128 << 10)
                for pump in (self._up, self._down):
                    threading.Thread(target=pump, args=(client, server), daemon=True).start()

    def _up(self, client, server):
        with suppress(OSError):
            while data := client.recv(1 << 16):
                self.requests.append(data.split(b"\r\n")[0])
                if self.statuses:
                    client.sendall(
                        b"HTTP/1.1 %d Busy\r\nContent-Length: 0\r\nConnection: close\r\n\r\n" % self.statuses.pop()
                    )
                    break
                time.sleep(self.delay)
                server.sendall(data)
        self._close(client, server)

    def _down(self, client, server):
        carried = 0
        with suppress(OSError):
            while data := server.recv(1 << 16):
                carried += len(data)
                if carried > self.after and self.stalls:
                    self.stalls -= 1
                    return
                if carried > self.after and self.cuts:
                    self.cuts -= 1
                    if self.on_cut:
                        self.on_cut()
                    break
                self.received += len(data)
                client.sendall(data)
        self._close(client, server)
