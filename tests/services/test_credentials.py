"""Tokens that a cloud issues for dummy credentials, from a stand-in on loopback that also serves one bucket.

Instance roles and managed identities are not tested: they take a client with no credentials, which
turns to a cloud's metadata address.
"""

import hashlib
import json
import shutil
import subprocess
import tempfile
import threading
import unittest
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import servers
from harness import Lake
from servers import SECRET, TAP

FILE = b"id,v\n1,x\n"
TOKEN = "CANARY-token"
NEVER = "2099-01-01T00:00:00Z"
MODIFIED = "Wed, 15 Jan 2025 08:30:00 GMT"
AWS_KEYS = {"AccessKeyId": "issued", "SecretAccessKey": SECRET, "Token": TOKEN, "Expiration": NEVER}
BEARER = json.dumps({"access_token": TOKEN, "expires_in": 3600})

# A part of a request's path, what that request must carry, and the answer.
ISSUERS = [
    ("/container", "proof", json.dumps(AWS_KEYS)),
    (
        "/federation/credentials",
        "proof",
        json.dumps(
            {
                "roleCredentials": {
                    "accessKeyId": "issued",
                    "secretAccessKey": SECRET,
                    "sessionToken": TOKEN,
                    "expiration": 4070908800000,
                }
            }
        ),
    ),
    (
        "/sts",
        "WebIdentityToken=proof",
        "<AssumeRoleWithWebIdentityResponse><AssumeRoleWithWebIdentityResult><Credentials>"
        f"<AccessKeyId>issued</AccessKeyId><SecretAccessKey>{SECRET}</SecretAccessKey>"
        f"<SessionToken>{TOKEN}</SessionToken><Expiration>{NEVER}</Expiration>"
        "</Credentials></AssumeRoleWithWebIdentityResult></AssumeRoleWithWebIdentityResponse>",
    ),
    ("/tenant/oauth2", "proof", BEARER),
]
LISTINGS = {
    "list-type=2": "<ListBucketResult><Contents><Key>a.csv</Key><LastModified>2025-01-15T08:30:00Z</LastModified>"
    f"<ETag>1</ETag><Size>{len(FILE)}</Size></Contents></ListBucketResult>",
    "comp=list": f"<EnumerationResults><Blobs><Blob><Name>a.csv</Name><Properties><Last-Modified>{MODIFIED}"
    f"</Last-Modified><Etag>1</Etag><Content-Length>{len(FILE)}</Content-Length><Content-Type>text/csv</Content-Type>"
    "</Properties></Blob></Blobs></EnumerationResults>",
}


class Cloud(BaseHTTPRequestHandler):
    def log_message(self, *_):
        pass

    def answer(self, status, body, headers=None):
        self.send_response(status)
        for name, value in {"Content-Length": len(body), **(headers or {})}.items():
            self.send_header(name, str(value))
        self.end_headers()
        self.wfile.write(body)

    def do_GET(self):
        sent = str(self.headers) + self.rfile.read(int(self.headers.get("Content-Length", 0))).decode()
        for part, proof, reply in ISSUERS:
            if part in self.path:
                return self.answer(200, reply.encode()) if proof in sent else self.answer(400, b"{}")
        if self.server.admits not in sent:
            return self.answer(403, b"")
        for part, listing in LISTINGS.items():
            if part in self.path:
                return self.answer(200, listing.encode())
        span = f"bytes 0-{len(FILE) - 1}/{len(FILE)}"
        self.answer(206, FILE, {"ETag": '"1"', "Last-Modified": MODIFIED, "Content-Range": span})

    do_POST = do_GET


class Issued(unittest.TestCase):
    def setUp(self):
        self.lake = Lake(TAP, self.enterContext(tempfile.TemporaryDirectory()))
        self.server = self.enterContext(ThreadingHTTPServer(("127.0.0.1", 0), Cloud))
        self.server.admits = TOKEN
        threading.Thread(target=self.server.serve_forever, args=[0.01], daemon=True).start()
        self.addCleanup(self.server.shutdown)
        self.host = f"127.0.0.1:{self.server.server_port}"
        self.url = f"http://{self.host}"

    def write(self, name, text):
        path = self.lake.home / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(text)
        return str(path)

    def sync(self, scheme, variables, **storage):
        # Every address that a client might turn to is the stand-in's, and so is the proxy for any other.
        fence = {
            "HOME": str(self.lake.home),
            **dict.fromkeys(["HTTP_PROXY", "HTTPS_PROXY", "http_proxy", "https_proxy"], self.url),
            **dict.fromkeys(["NO_PROXY", "no_proxy"], "127.0.0.1"),
            **dict.fromkeys(["AWS_EC2_METADATA_SERVICE_ENDPOINT", "AWS_ENDPOINT_URL_SSO"], self.url),
            **dict.fromkeys(["GCE_METADATA_HOST", "GCE_METADATA_IP"], self.host),
            "AWS_ENDPOINT_URL_STS": f"{self.url}/sts",
            "AZURE_AUTHORITY_HOST": self.url,
            "IDENTITY_ENDPOINT": f"{self.url}/identity",
        }
        command = self.lake.command(path=f"{scheme}://lake", storage={"endpoint": self.url, "retries": 0, **storage})
        run = self.lake.call(command, fence | variables)
        self.assertNotIn("CANARY", run.out + run.err)
        return run.read_messages()

    def loads(self, *arguments, **storage):
        self.assertEqual(self.sync(*arguments, **storage).column(), [1])

    def test_aws_container_role(self):
        url = f"{self.url}/container"
        self.loads("s3", {"AWS_CONTAINER_CREDENTIALS_FULL_URI": url, "AWS_CONTAINER_AUTHORIZATION_TOKEN": "proof"})

    def test_aws_web_identity(self):
        role = {"AWS_ROLE_ARN": "arn:aws:iam::123456789012:role/reader"}
        self.loads("s3", role | {"AWS_WEB_IDENTITY_TOKEN_FILE": self.write("token", "proof")})
        self.sync("s3", role | {"AWS_WEB_IDENTITY_TOKEN_FILE": self.write("token", "CANARY-wrong")}).fails(
            1, "no usable AWS credentials"
        )

    def test_aws_sso(self):
        profile = (
            "[profile work]\nsso_session=firm\nsso_account_id=123456789012\nsso_role_name=reader\n"
            f"[sso-session firm]\nsso_start_url={self.url}\nsso_region=us-east-1\n"
        )
        config = {"AWS_CONFIG_FILE": self.write("aws", profile)}
        self.sync("s3", config, profile="work").fails(1, "no usable AWS credentials", "SSO")
        login = json.dumps({"accessToken": "proof", "expiresAt": NEVER})
        self.write(f".aws/sso/cache/{hashlib.sha1(b'firm').hexdigest()}.json", login)
        self.loads("s3", config, profile="work")
        self.loads("s3", config | {"AWS_PROFILE": "work"})

    def test_google_default_credentials(self):
        openssl = servers.tool(shutil.which("openssl") or "openssl")
        key = subprocess.check_output([openssl, "genpkey", "-algorithm", "RSA"], stderr=subprocess.DEVNULL, text=True)
        account = {"type": "service_account", "private_key": key, "private_key_id": "1", "client_email": "tester"}
        # The client signs a token itself, and every such token starts alike.
        self.server.admits = "Bearer eyJ"
        self.loads("gs", {"GOOGLE_APPLICATION_CREDENTIALS": self.write("key.json", json.dumps(account))})
        self.write(".config/gcloud/application_default_credentials.json", json.dumps(account))
        self.loads("gs", {})

    def test_azure_service_principal(self):
        principal = {"AZURE_CLIENT_ID": "tester", "AZURE_TENANT_ID": "tenant", "AZURE_STORAGE_ACCOUNT_NAME": "tester"}
        self.loads("azure", principal | {"AZURE_CLIENT_SECRET": "proof"})
        self.sync("azure", principal | {"AZURE_CLIENT_SECRET": "CANARY-wrong"}).fails(1, "cannot list", "400")
