"""A scratch PostgreSQL server on loopback."""

import os
import shutil
import subprocess
import tempfile
from contextlib import contextmanager
from pathlib import Path

from servers import free_port, serving, tool

# The server refuses to run as root.
OWNER = "postgres" if os.geteuid() == 0 else None

for name in [name for name in os.environ if name.startswith("PG")]:
    del os.environ[name]


class Postgres:
    """Its superuser, tester, needs no password."""

    def __init__(self, home, settings):
        self.programs, self.port = Path(tool("/usr/lib/postgresql/*/bin/initdb")).parent, free_port()
        self.home, self.data = home, home / "data"
        self.url = self.url_for("tester")
        self.flags = f"-h 127.0.0.1 -p {self.port} -k {home} " + " ".join(f"-c {setting}" for setting in settings)

    def url_for(self, login, query=""):
        return f"postgresql://{login}@127.0.0.1:{self.port}/postgres{query}"

    def call(self, program, *arguments):
        command = [self.programs / program, "-D", self.data, *arguments]
        subprocess.run(command, user=OWNER, cwd=self.home, check=True, stdout=subprocess.DEVNULL)

    def control(self, action, mode="fast"):
        self.call("pg_ctl", "-w", "-m", mode, "-o", self.flags, "-l", self.home / "log", action)

    def install(self, name, content):
        """Writes a file of the server's own."""
        (self.data / name).write_text(content)
        (self.data / name).chmod(0o600)
        if OWNER:
            shutil.chown(self.data / name, OWNER)

    def sql(self, *statements):
        command = [self.programs / "psql", "-qAtX", "-v", "ON_ERROR_STOP=1", self.url]
        for statement in statements:
            command += ["-c", statement]
        return subprocess.check_output(command, text=True).splitlines()

    def empty(self):
        self.sql("SET client_min_messages = warning", "DROP SCHEMA public CASCADE", "CREATE SCHEMA public")

    def target_settings(self, schema):
        login = {"host": "127.0.0.1", "port": self.port, "user": "tester", "password": "unused"}
        return {**login, "database": "postgres", "default_target_schema": schema}


@contextmanager
def postgres(*settings):
    with tempfile.TemporaryDirectory() as home:
        if OWNER:
            shutil.chown(home, OWNER)
        server = Postgres(Path(home), settings)
        server.call("initdb", "-A", "trust", "-U", "tester", "-E", "UTF8", "--no-sync")
        server.control("start")
        try:
            yield server
        finally:
            server.control("stop", "immediate")


@contextmanager
def pgbouncer(server, *settings):
    """Gives the URL of a pool for the server."""
    port = free_port()
    program = shutil.copy(tool("debian/usr/sbin/pgbouncer"), server.home / f"pgbouncer{port}")
    (server.home / "users").write_text('"tester" ""\n')
    lines = ["[databases]", f"postgres = host=127.0.0.1 port={server.port}", "[pgbouncer]", "listen_addr = 127.0.0.1"]
    lines += [f"listen_port = {port}", "unix_socket_dir =", "auth_type = trust", f"auth_file = {server.home}/users"]
    (server.home / "pool.ini").write_text("\n".join([*lines, *settings, ""]))
    with serving([program, server.home / "pool.ini"], port, user=OWNER, cwd=server.home):
        yield f"postgresql://tester@127.0.0.1:{port}/postgres"
