"""Three FTP servers on loopback. Each serves the temporary folder, or the whole disk."""

import os
import subprocess
import tempfile
import unittest

from servers import SECRET, UNPRIVILEGED, free_port, serving, tool

# Left to themselves, the servers would also take the ports that free_port gives out.
DATA_PORTS = (30_000, 65_534)

PYFTPDLIB = """
import os, sys
from pyftpdlib import authorizers, handlers, servers
port, secret, root, certificate, if_empty, rights = sys.argv[1:]
handler = handlers.TLS_FTPHandler if certificate else handlers.FTPHandler
handler.certfile, handler.keyfile = certificate, certificate.replace(".crt", ".key")
handler.tls_control_required = handler.tls_data_required = True
handler.authorizer, handler.auth_failed_timeout = authorizers.DummyAuthorizer(), 0
handler.authorizer.add_user("ftp", secret, root, rights)
def refusing(listing):
    return lambda self, path: listing(self, path) if os.listdir(path) else self.respond(if_empty)
if if_empty:
    handler.ftp_MLSD, handler.ftp_LIST = refusing(handler.ftp_MLSD), refusing(handler.ftp_LIST)
servers.FTPServer(("127.0.0.1", int(port)), handler).serve_forever()
"""


def pyftpdlib(certificate="", if_empty="", rights="elr"):
    port = free_port()
    return serving(
        [*UNPRIVILEGED, tool("python/bin/python"), "-c", PYFTPDLIB, port, SECRET, "/", certificate, if_empty, rights],
        port,
    )


def vsftpd(home, *settings):
    """With no system account to use, it lets in the anonymous user with one password."""
    port = free_port()
    (home / "passwords").write_text(SECRET + "\n")
    own = [f"listen_port={port}", "listen=YES", "listen_address=127.0.0.1", "run_as_launching_user=YES", "anon_root=/"]
    own += ["secure_email_list_enable=YES", f"email_password_file={home}/passwords", "delay_failed_login=0"]
    own += ["ftp_username=nobody", "seccomp_sandbox=NO", "isolate=NO", "isolate_network=NO", "pasv_promiscuous=YES"]
    own += [f"pasv_min_port={DATA_PORTS[0]}", f"pasv_max_port={DATA_PORTS[1]}"]
    (home / f"{port}.conf").write_text("\n".join([*own, *settings, ""]))
    return serving([*UNPRIVILEGED, tool("debian/usr/sbin/vsftpd"), home / f"{port}.conf"], port)


def pure_ftpd(home):
    program, port = tool("debian/usr/sbin/pure-ftpd"), free_port()
    if os.geteuid() != 0:
        raise unittest.SkipTest("the tests of Pure-FTPd, which runs only as root")
    hashed = subprocess.check_output(["openssl", "passwd", "-6", SECRET], text=True).strip()
    (home / "users").write_text(f"tester:{hashed}:65534:65534::{tempfile.gettempdir()}/./::::::::::::\n")
    subprocess.check_call([tool("debian/usr/bin/pure-pw"), "mkdb", home / "users.pdb", "-f", home / "users"])
    addresses = ["-S", f"127.0.0.1,{port}", "-p", "{}:{}".format(*DATA_PORTS)]
    return serving([program, *addresses, "-l", f"puredb:{home}/users.pdb", "-EH", "-g", home / "pid"], port)
