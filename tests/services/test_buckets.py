"""S3, GCS and Azure, on MinIO, moto and Azurite."""

import json
import os
import unittest

import servers
from harness import select
from servers import SECRET, TAP, certificate
from store_suite import Folders, OneFile, long_file


class Bucket(Folders):
    def test_passing_faults_are_retried(self):
        self.lake.ids(a=[1])
        self.publish()
        self.proxy.statuses = [503, 429, 500]
        self.assertEqual((self.sync().column(), self.proxy.statuses), ([1], []))

    def test_the_prefix_goes_to_the_server(self):
        self.sync(search_prefix="sales_").ok()
        self.assertIn(b"sales_", self.proxy.requests[0])

    def test_the_prefix_may_be_a_whole_name(self):
        self.lake.ids(**{"a": [1], "a.csv_2": [2], "b": [3]})
        self.publish()
        self.assertEqual(sorted(self.sync(search_prefix="a.csv").column()), [1, 2])

    def test_a_missing_bucket_is_named(self):
        source = self.source(self.port)
        self.sync(path=source["path"].split("://")[0] + "://absent/in").fails(1, "absent", "HTTP 40")

    def test_discovery_fetches_only_what_it_samples(self):
        self.lake.put("a.csv", long_file())
        self.publish()
        self.call("--discover", max_sampling_read=10).json()
        self.assertLess(self.proxy.received, 1 << 20)


class OddKeys:
    odd_keys = ["a//b.csv", "c#%20&<.csv", "/d.csv", "e.csv "]

    def test_odd_keys_and_folder_markers(self):
        for key in self.odd_keys:
            self.lake.put(key.replace("/", "|"), "id,v\n1,x\n")
        self.lake.put("a|", "")
        self.publish()
        self.assertEqual(sorted(self.sync().column("_file_path")), sorted(self.odd_keys))


class S3(Bucket, unittest.TestCase):
    wrong_credentials, refusal = {"secret_access_key": "CANARY-wrong"}, "SignatureDoesNotMatch"
    no_keys = {"access_key_id": None, "secret_access_key": None, "endpoint": None}
    env = {"THE_SECRET": SECRET}
    many = 2100

    @classmethod
    def setUpClass(cls):
        cls.port = cls.enterClassContext(servers.minio())

    def publish(self):
        servers.upload_s3(self.port, self.lake.root, f"lake/{self.folder}/")

    def source(self, port):
        storage = {
            "endpoint": f"http://127.0.0.1:{port}",
            "access_key_id": "tester",
            "secret_access_key": {"env": "THE_SECRET"},
        }
        return {"path": f"s3://lake/{self.folder}", "storage": storage}

    def test_credentials_from_variables_and_profiles(self):
        self.lake.ids(a_20250115=[1])
        self.publish()
        endpoint = f"http://127.0.0.1:{self.port}"
        variables = {"AWS_ENDPOINT_URL": endpoint, "AWS_ACCESS_KEY_ID": "tester", "AWS_SECRET_ACCESS_KEY": SECRET}
        self.assertEqual(self.sync(storage=self.no_keys, env=variables).column(), [1])
        profiles = self.lake.home / "aws"
        profiles.write_text(
            f"[profile work]\nendpoint_url={endpoint}\naws_access_key_id=tester\naws_secret_access_key={SECRET}\n"
        )
        outranked = {**variables, "AWS_SECRET_ACCESS_KEY": "wrong", "AWS_CONFIG_FILE": str(profiles)}
        self.assertEqual(self.sync(storage={**self.no_keys, "profile": "work"}, env=outranked).column(), [1])
        made = self.lake.call([TAP, "--init", f"s3://lake/{self.folder}"], variables).json()
        self.assertEqual(made["tables"][0]["file_date_format"], "yyyyMMdd")

    def test_a_profiles_endpoint_for_s3_alone(self):
        self.lake.ids(a=[1])
        self.publish()
        (self.lake.home / "aws").write_text(
            "[default]\nservices=own\nendpoint_url=http://127.0.0.1:1\n"
            f"[services own]\ns3 =\n  endpoint_url = http://127.0.0.1:{self.port}\n"
        )
        self.assertEqual(self.sync(storage={"endpoint": None}, env={"AWS_CONFIG_FILE": "aws"}).column(), [1])

    def test_a_private_authority_or_a_certificate_that_signs_itself(self):
        self.lake.ids(a=[1])
        self.publish()
        authority = certificate(self.lake.home, "authority")
        issued = certificate(self.lake.home, "server", "subjectAltName=DNS:localhost", issuer=authority)
        plain, other = certificate(self.lake.home, "localhost"), certificate(self.lake.home, "other")
        for own, trusted, works in (
            (issued, authority, True),
            (plain, plain, True),
            (other, other, False),
            (plain, other, False),
        ):
            self.proxy.secure_with(own)
            for variable in ("AWS_CA_BUNDLE", "SSL_CERT_FILE"):
                run = self.sync(
                    storage={"endpoint": f"https://localhost:{self.proxy.port}"}, env={variable: str(trusted)}
                )
                self.assertEqual(run.column() if works else run.fails(1, "certificate").records(), [1] * works)

    def test_a_wide_parquet_file_is_fetched_in_few_round_trips(self):
        code = "import os, sys, pyarrow, pyarrow.parquet as p; p.write_table(pyarrow.table({f'c{i}': [os.urandom(20).hex() for _ in range(2000)] for i in range(60)}), sys.argv[1], row_group_size=500)"
        servers.python(code, self.lake.root / "a.parquet")
        self.publish()
        catalog = self.call("--discover").json()
        self.assertLess(len(self.proxy.requests), 12)
        self.proxy.delay = 0.05
        run = self.sync(catalog=select(catalog, "t", without=[f"c{i}" for i in range(1, 60, 2)]))
        self.assertEqual((len(run.column("c58")), self.proxy.most_delayed > 8), (2000, True))

    def test_parquet_is_read_by_ranges(self):
        code = "import os, sys, pyarrow, pyarrow.parquet as p; p.write_table(pyarrow.table({'id': range(4000), 'v': [os.urandom(500).hex() for _ in range(4000)]}), sys.argv[1])"
        servers.python(code, self.lake.root / "a.parquet")
        self.publish()
        catalog = select(self.call("--discover").json(), "t", without=["v"])
        self.assertEqual(self.sync(catalog=catalog).column(), list(range(4000)))
        self.assertLess(self.proxy.received, 500_000)

    def test_batches_go_to_a_bucket(self):
        self.lake.ids(a=range(50))
        self.publish()
        out = f"s3://lake/out{self.folder}"
        batches = {"storage": {"root": out, "params": self.source(self.port)["storage"]}, "batch_size": 20}
        urls = [message["manifest"][0] for message in self.sync(top={"batch_config": batches}).ok().of("BATCH")]
        self.assertEqual(
            [self.sync(path=url).column() for url in urls], [list(range(n, min(n + 20, 50))) for n in (0, 20, 40)]
        )

    def test_an_index_lives_in_a_bucket(self):
        keys = {"sync": "snapshot", "key_properties": ["id"], "index_path": f"s3://lake/index{self.folder}"}
        state = None
        for name, ids, sent in (
            ("a", [1, 2], [1, 2]),
            ("b", [2, 3], [1, 3]),
            ("c", [2, 3, 4], [4]),
            ("d", [4], [2, 3]),
        ):
            self.lake.ids(**{f"2026010{ord(name) - 96}": ids})
            self.publish()
            run = self.sync(state=state, file_date_format="yyyyMMdd", **keys)
            self.assertEqual(sorted(run.column()), sent)
            state = run.state
        removed = [line for line in self.proxy.requests if line.startswith((b"DELETE", b"POST"))]
        self.assertEqual(len(removed), 2)


class S3OnMoto(OddKeys, unittest.TestCase):
    """MinIO refuses odd keys, and has no roles."""

    env, setUp, publish, source = S3.env, OneFile.setUp, S3.publish, S3.source
    keys, call, sync = OneFile.keys, OneFile.call, OneFile.sync

    @classmethod
    def setUpClass(cls):
        cls.port = cls.enterClassContext(servers.moto())

    def test_an_archived_object_and_one_with_a_foreign_name(self):
        code = """
import boto3, sys
s3 = boto3.client("s3", "us-east-1", endpoint_url=sys.argv[1], aws_access_key_id="tester", aws_secret_access_key="dummy")
s3.put_object(Bucket="lake", Key=sys.argv[2] + "/cold.csv", Body=b"id\\n1\\n", StorageClass="GLACIER")
s3.put_object(Bucket="lake", Key=sys.argv[2] + "/warm.csv", Body=b"id\\n2\\n", ContentDisposition='inline; filename="März.csv"')
"""
        self.publish()
        servers.python(code, f"http://127.0.0.1:{self.port}", self.folder)
        self.assertNotIn("credentials", self.sync().fails(1, "cold.csv", "archived").err)
        self.assertEqual(self.sync(exclude="cold").column(), [2])

    def test_a_role_is_assumed(self):
        self.lake.ids(a=[1])
        self.publish()
        self.assertEqual(self.sync(storage={"role_arn": "arn:aws:iam::123456789012:role/reader"}).column(), [1])
        self.assertTrue(self.proxy.requests[0].startswith(b"POST"))


class Gcs(Bucket, unittest.TestCase):
    wrong_credentials, refusal = {"service_account": '{"private_key": "CANARY"}'}, "service_account"
    setUpClass = classmethod(S3.setUpClass.__func__)

    def publish(self):
        servers.upload_s3(self.port, self.lake.root, f"public/{self.folder}/")

    def source(self, port):
        key = {"private_key": "CANARY", "private_key_id": "1", "client_email": "tester", "disable_oauth": True}
        return {
            "path": f"gs://public/{self.folder}",
            "storage": {"service_account": json.dumps(key), "endpoint": f"http://127.0.0.1:{port}"},
        }

    def test_credentials_that_are_not_supported_are_named(self):
        for kind, words in (("external_account", "federation"), ("impersonated_service_account", "impersonation")):
            (self.lake.home / "adc.json").write_text(json.dumps({"type": kind, "secret": "CANARY"}))
            variable = {"GOOGLE_APPLICATION_CREDENTIALS": "adc.json"}
            self.sync(storage={"service_account": None}, env=variable).fails(1, words, "storage.access_token")


class Azure(Bucket, OddKeys, unittest.TestCase):
    wrong_credentials, refusal = {"account_key": "d3Jvbmc="}, "403"
    odd_keys = ["c#%20&<.csv", "e.csv "]  # Azurite cannot check the signature of a key with // in it.

    @classmethod
    def setUpClass(cls):
        cls.port = cls.enterClassContext(servers.azurite())
        servers.python(servers.UPLOAD_AZURE, servers.azure_connection(cls.port), os.devnull, "")

    def publish(self):
        servers.python(servers.UPLOAD_AZURE, servers.azure_connection(self.port), self.lake.root, f"{self.folder}/")

    def source(self, port):
        return {"path": f"azure://lake/{self.folder}", "storage": {"connection_string": servers.azure_connection(port)}}

    def test_credentials_from_the_variable_a_key_or_a_signature(self):
        self.lake.ids(a=[1])
        self.publish()
        code = "import sys; from azure.storage.blob import generate_container_sas as g; print(g('tester', 'lake', sys.argv[1], permission='rl', expiry='2099-01-01T00:00:00Z'))"
        bare = {"connection_string": None, "account": "tester", "endpoint": f"http://127.0.0.1:{self.port}/tester"}
        for storage in (
            {"account_key": servers.AZURE_KEY},
            {"sas_token": servers.python(code, servers.AZURE_KEY).strip()},
        ):
            self.assertEqual(self.sync(storage={**bare, **storage}).column(), [1])
        variable = {"AZURE_STORAGE_CONNECTION_STRING": servers.azure_connection(self.port)}
        self.assertEqual(self.sync(storage={"connection_string": None}, env=variable).column(), [1])
