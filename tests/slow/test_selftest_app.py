"""The program of `tenantctl selftest`, started as Azure would start it, on a real PostgreSQL.

A server on loopback stands in for the identity's endpoint and for the storage account. Its token is the
login's password, which PostgreSQL asks for in clear text, as Azure does for an Entra token.
"""

import json
import os
import subprocess
import sys
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from urllib.error import HTTPError, URLError
from urllib.request import ProxyHandler, build_opener

import psycopg
import pytest

from slow.programs import free_port, running_postgres
from support.plane import eventually_sync
from tenant_operator.cli.selftest import manifests

TOKEN = "a-token"
APP = manifests.Spec("image", is_shared=False).to_json()["app"]


class Azure(BaseHTTPRequestHandler):
    def do_GET(self):
        self.send_response(200 if self.headers["X-IDENTITY-HEADER"] == "proof" else 401)
        self.end_headers()
        self.wfile.write(json.dumps({"access_token": TOKEN}).encode())

    def do_PUT(self):
        self.rfile.read(int(self.headers["Content-Length"]))
        self.server.blobs.append((self.path, self.headers["Authorization"]))
        self.send_response(201 if self.path.startswith("/data/") else 403)
        self.end_headers()


@pytest.fixture(scope="module")
def azure():
    with ThreadingHTTPServer(("127.0.0.1", 0), Azure) as server:
        server.blobs = []
        threading.Thread(target=server.serve_forever).start()
        yield server
        server.shutdown()


@pytest.fixture(scope="module")
def variables(azure):
    url = f"http://127.0.0.1:{azure.server_port}/"
    with running_postgres("identity", TOKEN, "app", method="password") as port:
        yield {
            **{name: os.environ[name] for name in ("PYTHONPATH", "LOOPBACK_GUARD_RECORD")},
            **{each["name"]: each["value"] for each in APP["env"]},
            "PATH": str(Path(sys.executable).parent),
            "IDENTITY_ENDPOINT": url,
            "IDENTITY_HEADER": "proof",
            "AZURE_CLIENT_ID": "client",
            "PGHOST": "127.0.0.1",
            "PGPORT": str(port),
            "PGUSER": "identity",
            "PGDATABASE": "app",
            "AZURE_STORAGE_BLOB_ENDPOINT": url,
        }


def execute(variables, arguments=APP["migration"]["args"]):
    return subprocess.run([*APP["command"], *arguments], env=variables, capture_output=True, text=True)


def test_the_migration_writes_a_row_and_a_blob(azure, variables):
    assert execute(variables).returncode == 0
    where = {"host": "127.0.0.1", "port": variables["PGPORT"], "dbname": "app"}
    with psycopg.connect(user="identity", password=TOKEN, **where) as database:
        assert database.execute("SELECT count(*) FROM selftest").fetchone()[0] > 0
    assert azure.blobs[-1] == ("/data/selftest", f"Bearer {TOKEN}")


@pytest.mark.parametrize(
    ("changes", "cause"),
    [
        ({"PGDATABASE": "$(SELFTEST_DATABASE)"}, "does not exist"),
        ({"PGUSER": "another"}, "authentication failed"),
        ({"IDENTITY_HEADER": "none"}, "401"),
    ],
)
def test_it_fails_with_the_cause_when_it_cannot_write(variables, changes, cause):
    ended = execute(variables | changes)
    assert ended.returncode == 1 and cause in ended.stderr


def test_with_no_backend_it_checks_only_its_arguments(variables):
    alone = {name: value for name, value in variables.items() if not name.startswith(("PG", "AZURE", "ID"))}
    split = " ".join(manifests.arguments()).split()
    assert (execute(alone).returncode, execute(alone, split).returncode) == (0, 1)
    assert "$" not in variables[manifests.PROGRAM]


@pytest.mark.parametrize(("path", "status"), [("", 200), ("closed/", 503)])
def test_the_web_process_answers_by_its_backends(variables, path, status):
    port, blobs = (
        free_port(),
        {"AZURE_STORAGE_BLOB_ENDPOINT": variables["AZURE_STORAGE_BLOB_ENDPOINT"] + path},
    )

    def ask():
        try:
            with build_opener(ProxyHandler({})).open(f"http://127.0.0.1:{port}/healthz") as reply:
                return reply.status
        except HTTPError as error:
            return error.code
        except URLError:
            return None

    with subprocess.Popen(
        [*APP["command"], APP["args"][0], "127.0.0.1", str(port)], env=variables | blobs
    ) as web:
        try:
            assert eventually_sync(ask, "an answer") == status
        finally:
            web.terminate()
