"""A real S3 server on loopback, and an environment in which no library can find any other."""

import logging
import os
import threading
import uuid
from contextlib import contextmanager
from dataclasses import dataclass, field

KEY, SECRET = "AKIAINVENTEDFORTESTS", "invented/s3cr3t+for+tests"


@dataclass
class Server:
    url: str = ""
    # The method and path of each request.
    requests: list = field(default_factory=list)
    # Sees each request first. If it returns a status and an error's code, that is the answer.
    before: object = None


@contextmanager
def serve_s3():
    from moto.server import DomainDispatcherApplication, create_backend_app
    from werkzeug.serving import make_server

    moto, server = DomainDispatcherApplication(create_backend_app), Server()

    def application(environ, respond):
        server.requests.append(request := (environ["REQUEST_METHOD"], environ["PATH_INFO"]))
        if not (refusal := server.before and server.before(*request)):
            return moto(environ, respond)
        respond(refusal[0], [("Content-Type", "application/xml")])
        return [f"<Error><Code>{refusal[1]}</Code><Message>{refusal[1]}</Message></Error>".encode()]

    logging.getLogger("werkzeug").setLevel(logging.ERROR)
    running = make_server("127.0.0.1", 0, application, threaded=True)
    server.url = f"http://127.0.0.1:{running.server_port}"
    threading.Thread(target=running.serve_forever, args=(0.01,), daemon=True).start()
    try:
        yield server
    finally:
        running.shutdown()


class Bucket:
    def __init__(self, server, monkeypatch):
        import boto3

        for name in [name for name in os.environ if name.startswith(("AWS_", "FSSPEC_"))]:
            monkeypatch.delenv(name)
        for name, value in {
            "AWS_ENDPOINT_URL": server.url,
            "AWS_ACCESS_KEY_ID": KEY,
            "AWS_SECRET_ACCESS_KEY": SECRET,
            "AWS_DEFAULT_REGION": "us-east-1",
            "AWS_EC2_METADATA_DISABLED": "true",
            "AWS_CONFIG_FILE": os.devnull,
            "AWS_SHARED_CREDENTIALS_FILE": os.devnull,
            "BOTO_CONFIG": os.devnull,
        }.items():
            monkeypatch.setenv(name, value)
        self.server, self.name, server.before = server, f"drop-{uuid.uuid4().hex[:8].translate(_NO_DIGITS)}", None
        self.url, self.client = f"s3://{self.name}", boto3.client("s3", endpoint_url=server.url)
        self.client.create_bucket(Bucket=self.name)

    def put(self, key, content):
        self.client.put_object(Bucket=self.name, Key=key, Body=content)

    def get(self, key):
        return self.client.get_object(Bucket=self.name, Key=key)["Body"].read()

    def remove(self, key):
        self.client.delete_object(Bucket=self.name, Key=key)

    def keys(self):
        return [found["Key"] for found in self.client.list_objects_v2(Bucket=self.name).get("Contents", ())]

    def downloads(self):
        """The keys that were fetched since the last call."""
        requests, self.server.requests[:], start = self.server.requests[:], [], f"/{self.name}/"
        return [path.removeprefix(start) for method, path in requests if method == "GET" and path.startswith(start)]


# Digits could happen to look like a date.
_NO_DIGITS = str.maketrans("0123456789", "ghijklmnop")
