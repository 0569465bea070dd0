"""A TCP proxy on loopback that delays, throttles, cuts, stalls and refuses. It follows FTP's data connections."""

import re
import socket
import ssl
import threading
import time
from contextlib import suppress


class Proxy:
    """Set its attributes at any time. Each fault is counted down as it is used."""

    def __init__(self, upstream):
        self.upstream = upstream
        self.delay = 0.0  # seconds added to each request
        self.delayed, self.most_delayed = set(), 0  # requests that wait at once
        self.rate = 0  # bytes a second, for all connections together
        self.link = threading.Lock()
        self.tls = None
        self.connections = 0
        self.after = 0  # bytes that a connection carries before it is cut or stalls
        self.cuts = self.stalls = 0
        self.statuses = []  # HTTP statuses with which to answer the next requests
        self.on_cut = None
        self.on_request = lambda: None  # before each piece that a client sends is passed on
        self.received = 0
        self.requests = []
        self.listener = socket.create_server(("127.0.0.1", 0), backlog=256)
        self.port = self.listener.getsockname()[1]

    def __enter__(self):
        threading.Thread(target=self._accept, args=(self.listener,), daemon=True).start()
        return self

    def __exit__(self, *_):
        self._close(self.listener)

    def secure_with(self, certificate):
        self.tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
        self.tls.load_cert_chain(certificate, certificate.with_suffix(".key"))

    @staticmethod
    def _close(*sockets):
        for each in sockets:
            with suppress(OSError):
                each.shutdown(socket.SHUT_RDWR)
            each.close()

    def _accept(self, listener):
        with suppress(OSError):
            while True:
                threading.Thread(target=self._serve, args=(listener.accept()[0], self.upstream), daemon=True).start()

    def _serve(self, client, upstream):
        self.connections += 1
        with suppress(OSError):
            server = socket.create_connection(("127.0.0.1", upstream))
            for each in (client, server):
                each.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
            # Else megabytes that a sample never reads would count as carried, and use up a cut.
            client.setsockopt(socket.SOL_SOCKET, socket.SO_SNDBUF, 128 << 10)
            if self.tls:
                client = self.tls.wrap_socket(client, server_side=True)
            threading.Thread(target=self._up, args=(client, server), daemon=True).start()
            self._down(client, server)

    def _follow_ftp(self, data):
        """Turns a reply that names a data port into one that names a port of the proxy."""
        found = re.match(rb"227 [^\n]*,(\d+),(\d+)\)|229 [^\n]*\|(\d+)\|\)", data)
        if not found:
            return data
        upstream = int(found[3]) if found[3] else int(found[1]) * 256 + int(found[2])
        listener = socket.create_server(("127.0.0.1", 0))
        listener.settimeout(30)

        def serve_once():
            with suppress(OSError), listener:
                self._serve(listener.accept()[0], upstream)

        port = listener.getsockname()[1]
        threading.Thread(target=serve_once, daemon=True).start()
        return b"229 (|||%d|)\r\n" % port if found[3] else b"227 (10,0,0,1,%d,%d)\r\n" % divmod(port, 256)

    def _up(self, client, server):
        with suppress(OSError):
            while data := client.recv(1 << 16):
                self.requests.append(data.split(b"\r\n")[0])
                self.on_request()
                if self.statuses:
                    client.sendall(
                        b"HTTP/1.1 %d Busy\r\nContent-Length: 0\r\nConnection: close\r\n\r\n" % self.statuses.pop()
                    )
                    break
                self.delayed.add(client)
                self.most_delayed = max(self.most_delayed, len(self.delayed))
                time.sleep(self.delay)
                self.delayed.discard(client)
                server.sendall(data)
        self._close(client, server)

    def _down(self, client, server):
        carried = 0
        with suppress(OSError):
            while data := server.recv(1 << 13 if self.rate else 1 << 16):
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
                if self.rate:
                    with self.link:
                        time.sleep(len(data) / self.rate)
                client.sendall(data if self.tls else self._follow_ftp(data))
        self._close(client, server)
