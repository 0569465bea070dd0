"""Starts real servers on loopback, with dummy credentials. Each is a context manager."""

import base64
import functools
import glob
import os
import shutil
import signal
import socket
import subprocess
import tempfile
import time
import unittest
from contextlib import contextmanager, suppress
from itertools import cycle, islice
from pathlib import Path

PROJECT = Path(__file__).resolve().parents[2]
TOOLS = Path(os.environ.get("LAKEFILES_TOOLS", Path.home() / ".cache/tap-lakefiles-tools"))
TAP = os.environ.get("LAKEFILES_TAP", str(PROJECT / "target/debug/tap-lakefiles"))
SECRET = "CANARY-secret"
# Takes from root the right to read what a mode forbids.
UNPRIVILEGED = ["setpriv", "--bounding-set=-dac_override,-dac_read_search"] if os.geteuid() == 0 else []
AZURE_KEY = base64.b64encode(b"CANARY" * 8).decode()
PORT_TURNS = cycle(range(100))

# No client may look for real credentials, least of all at a cloud's metadata address.
for name in [name for name in os.environ if name.startswith(("AWS_", "AZURE_", "GOOGLE_", "SSH_AUTH"))]:
    del os.environ[name]
os.environ.update(AWS_EC2_METADATA_DISABLED="true", AWS_CONFIG_FILE=os.devnull, AWS_SHARED_CREDENTIALS_FILE=os.devnull)
os.environ.update(MELTANO_SEND_ANONYMOUS_USAGE_STATS="false", MELTANO_CLI_DISABLE_VERSION_CHECK="true")
# NumPy's threads would spin in each of the hundreds of short programs that read a table.
os.environ.update(OPENBLAS_NUM_THREADS="1")


def tool(path):
    found = sorted(glob.glob(str(TOOLS / path)))
    if not found:
        raise unittest.SkipTest(f"the tests that need {Path(path).name}")
    return found[-1]


def python(code, *arguments):
    """Runs code with the client libraries, which the tests themselves do not need."""
    return subprocess.check_output([tool("python/bin/python"), "-c", code, *map(str, arguments)], text=True)


def free_port():
    """Each process has a hundred of its own, below those that the system hands out: the FTP tests use those up."""
    for turn in islice(PORT_TURNS, 100):
        port = 10_000 + os.getpid() % 200 * 100 + turn
        with suppress(OSError), socket.create_server(("127.0.0.1", port)):
            return port
    raise AssertionError("no port is free")


def wait_for(check, what):
    deadline = time.monotonic() + 90
    while True:
        try:
            return check()
        except (OSError, subprocess.CalledProcessError):
            assert time.monotonic() < deadline, f"{what} did not start"
            time.sleep(0.1)


@contextmanager
def serving(command, port, **options):
    process = subprocess.Popen(
        [str(word) for word in command],
        stdout=subprocess.DEVNULL,
        stderr=subprocess.DEVNULL,
        start_new_session=True,
        **options,
    )
    try:
        wait_for(lambda: socket.create_connection(("127.0.0.1", port)).close(), command[0])
        yield port
    finally:
        os.killpg(process.pid, signal.SIGKILL)
        process.wait()


UPLOAD_S3 = """
import boto3, json, pathlib, sys
from concurrent.futures import ThreadPoolExecutor
port, secret, folder, prefix = sys.argv[1:]
s3 = boto3.client("s3", "us-east-1", endpoint_url=f"http://127.0.0.1:{port}", aws_access_key_id="tester", aws_secret_access_key=secret)
if not s3.list_buckets()["Buckets"]:
    for bucket in ("lake", "public"):
        s3.create_bucket(Bucket=bucket)
    rights = {"Effect": "Allow", "Principal": {"AWS": ["*"]}, "Action": ["s3:GetObject", "s3:ListBucket"], "Resource": ["arn:aws:s3:::public", "arn:aws:s3:::public/*"]}
    s3.put_bucket_policy(Bucket="public", Policy=json.dumps({"Version": "2012-10-17", "Statement": [rights]}))
bucket, _, prefix = prefix.partition("/")
def put(file):
    s3.put_object(Bucket=bucket, Key=prefix + str(file.relative_to(folder)).replace("|", "/"), Body=file.read_bytes())
list(ThreadPoolExecutor(8).map(put, filter(pathlib.Path.is_file, pathlib.Path(folder).rglob("*"))))
"""

UPLOAD_AZURE = """
import pathlib, sys
from azure.storage.blob import ContainerClient
text, folder, prefix = sys.argv[1:]
container = ContainerClient.from_connection_string(text, "lake")
if not container.exists():
    container.create_container()
for file in filter(pathlib.Path.is_file, pathlib.Path(folder).rglob("*")):
    container.upload_blob(prefix + str(file.relative_to(folder)).replace("|", "/"), file.read_bytes(), overwrite=True)
"""


def upload_s3(port, folder, prefix):
    """A | in a file's name stands for a /, so that keys can be odder than paths."""
    python(UPLOAD_S3, port, SECRET, folder, prefix)


def azure_connection(port, key=AZURE_KEY):
    return f"DefaultEndpointsProtocol=http;AccountName=tester;AccountKey={key};BlobEndpoint=http://127.0.0.1:{port}/tester;"


@contextmanager
def minio():
    port = free_port()
    settings = {
        "MINIO_ROOT_USER": "tester",
        "MINIO_ROOT_PASSWORD": SECRET,
        "MINIO_UPDATE": "off",
        "MINIO_BROWSER": "off",
    }
    with tempfile.TemporaryDirectory() as data:
        with serving(
            [tool("conda/bin/minio"), "server", "--address", f"127.0.0.1:{port}", data], port, env=os.environ | settings
        ):
            wait_for(lambda: upload_s3(port, Path(data, "nothing"), "lake/"), "MinIO")
            yield port


def moto():
    port = free_port()
    return serving([tool("python/bin/moto_server"), "-H", "127.0.0.1", "-p", port], port)


def azurite():
    port = free_port()
    command = [tool("node/node_modules/.bin/azurite-blob"), "--blobHost", "127.0.0.1", "--blobPort", port]
    command += ["--inMemoryPersistence", "--skipApiVersionCheck", "--disableTelemetry", "--silent"]
    return serving(command, port, env=os.environ | {"AZURITE_ACCOUNTS": f"tester:{AZURE_KEY}"})


def openssh(keys, *more_settings, certified_as=None):
    """Writes the keys host, user and locked, whose passphrase is SECRET, into a folder. The second certifies the first."""
    sshd, port = tool("/usr/sbin/sshd"), free_port()
    if os.geteuid() == 0:
        Path("/run/sshd").mkdir(exist_ok=True)
    for name, kind, passphrase in (("host", "ed25519", ""), ("user", "ed25519", ""), ("locked", "rsa", SECRET)):
        subprocess.check_call(["ssh-keygen", "-q", "-t", kind, "-a", "1", "-N", passphrase, "-f", keys / name])
    settings = [
        f"ListenAddress=127.0.0.1:{port}",
        f"AuthorizedKeysFile={keys}/user.pub {keys}/locked.pub",
        "StrictModes=no",
    ]
    settings += ["PidFile=none", "Subsystem=sftp internal-sftp", "MaxStartups=100", *more_settings]
    if certified_as:
        subprocess.check_call(
            ["ssh-keygen", "-q", "-s", keys / "user", "-h", "-I", "1", "-n", certified_as, keys / "host"]
        )
        settings.append(f"HostCertificate={keys}/host-cert.pub")
    return serving(
        [*UNPRIVILEGED, sshd, "-D", "-f", os.devnull, "-h", keys / "host", *(f"-o{setting}" for setting in settings)],
        port,
    )


def asyncssh(host_key, quirk=""):
    port, script = free_port(), Path(__file__).with_name("sftp_server.py")
    return serving([*UNPRIVILEGED, tool("python/bin/python"), script, port, SECRET, host_key, quirk], port)


def certificate(folder, name, *extensions, issuer=None):
    """Writes NAME.crt and NAME.key, and returns the first. Without an issuer it signs itself, as a CA."""
    file = folder / f"{name}.crt"
    command = ["openssl", "req", "-x509", "-newkey", "ec", "-pkeyopt", "ec_paramgen_curve:P-256", "-nodes"]
    command += ["-subj", f"/CN={name}", "-days", "2", "-keyout", file.with_suffix(".key"), "-out", file]
    if issuer:
        command += ["-CA", issuer, "-CAkey", issuer.with_suffix(".key")]
        extensions = (*extensions, "basicConstraints=CA:FALSE")
    for extension in extensions:
        command += ["-addext", extension]
    subprocess.run(command, check=True, capture_output=True)
    return file


@functools.cache
def _documents():
    if not (shutil.which("gpg") and shutil.which("7z")):
        raise unittest.SkipTest("the tests that need gpg and 7z")
    with tempfile.TemporaryDirectory() as folder:
        subprocess.run([tool("python/bin/python"), Path(__file__).with_name("documents.py"), folder], check=True)
        files = {file.name: file.read_bytes() for file in sorted(Path(folder).glob("*.*"))}
        return files, {file.name: file.read_text() for file in Path(folder).glob("keys/*.p[ru]*")}


def documents():
    """The ids 1 to 600 in every format and wrapper, by file name; and the keys that open them all."""
    return _documents()[0], {"password": SECRET, "pgp_key": pgp_key("bank.private")}


def pgp_key(name):
    return _documents()[1][name]
