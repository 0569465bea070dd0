"""Stands between a client and Dovecot, and makes its replies those of another server."""

import socket
import ssl
import threading
from contextlib import contextmanager, suppress
from socketserver import BaseRequestHandler, ThreadingTCPServer


@contextmanager
def relay(port, certificate, edit=lambda line: line, answer=lambda command: None):
    """`edit` changes each line of a reply. A command that `answer` replies to does not reach the server."""
    own = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    own.load_cert_chain(certificate, certificate.with_suffix(".key"))
    trust = ssl.create_default_context(cafile=certificate)

    class Relay(BaseRequestHandler):
        def handle(self):
            upstream = trust.wrap_socket(socket.create_connection(("127.0.0.1", port)), server_hostname="127.0.0.1")
            with suppress(OSError), upstream, own.wrap_socket(self.request, server_side=True) as client:
                replies = upstream.makefile("rb")
                client.sendall(replies.readline())
                for command in client.makefile("rb"):
                    if own_answer := answer(command):
                        client.sendall(own_answer)
                        continue
                    upstream.sendall(command)
                    for line in replies:
                        client.sendall(edit(line))
                        if line.startswith((b"A OK", b"A NO", b"A BAD")):
                            break

    with ThreadingTCPServer(("127.0.0.1", 0), Relay) as server:
        server.daemon_threads = True
        threading.Thread(target=server.serve_forever, daemon=True).start()
        yield server.server_address[1]
        server.shutdown()
