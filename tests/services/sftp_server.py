"""An asyncssh server: sftp_server.py PORT PASSWORD HOST_KEY [QUIRK]. OpenSSH takes only the passwords of real accounts."""

import asyncio
import os
import sys

import asyncssh

port, secret, key, quirk = sys.argv[1:]


class Login(asyncssh.SSHServer):
    def password_auth_supported(self):
        return True

    def validate_password(self, user, password):
        return (user, password) == ("tester", secret) and quirk != "prompt"

    def kbdint_auth_supported(self):
        return quirk == "prompt"

    def get_kbdint_challenge(self, *_):
        return "", "", "en", [("Password: ", False)]

    def validate_kbdint_response(self, user, responses):
        return (user, *responses) == ("tester", secret)


def told(status):
    attributes = asyncssh.SFTPAttrs.from_local(status)
    if quirk == "no sizes":
        attributes.size = attributes.permissions = None
    if quirk == "extended":
        attributes.extended = [(b"acl@example.com", b"\xff\0")]
    return attributes


class Quirky(asyncssh.SFTPServer):
    async def scandir(self, path):
        for name in os.listdir(path):
            is_terse = quirk == "terse listing"
            yield asyncssh.SFTPName(name, name, asyncssh.SFTPAttrs() if is_terse else self.stat(path + b"/" + name))

    def format_longname(self, name):
        name.longname = name.filename

    def stat(self, path):
        return told(os.stat(path))

    def fstat(self, file):
        if quirk == "no fstat":
            raise asyncssh.SFTPOpUnsupported("no")
        return told(os.fstat(file.fileno()))

    def close(self, file):
        super().close(file)
        if quirk == "mailbox":
            os.unlink(file.name)

    def read(self, file, offset, size):
        return super().read(file, offset, min(size, 999) if quirk == "short reads" else size)


async def serve():
    files = Quirky if quirk else True
    await asyncssh.listen("127.0.0.1", int(port), server_factory=Login, server_host_keys=[key], sftp_factory=files)
    await asyncio.Event().wait()


asyncio.run(serve())
