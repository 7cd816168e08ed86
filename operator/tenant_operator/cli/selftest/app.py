"""What the throw-away tenant runs: it writes to the database and the blobs that its variables name.

This file is sent as a variable to a stock Python image, so it has only the standard library. It must hold no
dollar sign, which Azure may expand.
"""

import json
import os
import socket
import ssl
import struct
import sys
import time
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import urlencode
from urllib.request import Request, urlopen

TIMEOUT = 20
STATEMENTS = b"CREATE TABLE IF NOT EXISTS selftest (at timestamptz); INSERT INTO selftest VALUES (now())"
SSL_REQUEST, PROTOCOL, SEND_PASSWORD = 80877103, 3 << 16, 3


def token(audience: str) -> str:
    query = {"api-version": "2019-08-01", "resource": audience, "client_id": os.environ["AZURE_CLIENT_ID"]}
    headers = {"X-IDENTITY-HEADER": os.environ["IDENTITY_HEADER"]}
    request = Request(f"{os.environ['IDENTITY_ENDPOINT']}?{urlencode(query)}", headers=headers)
    with urlopen(request, timeout=TIMEOUT) as reply:
        return str(json.load(reply)["access_token"])


def message(kind: bytes, body: bytes) -> bytes:
    return kind + struct.pack("!i", len(body) + 4) + body


def write_row(host: str) -> None:
    """Over TLS with no check of the certificate, as the operator's PGSSLMODE=require has it."""
    cloud = host.partition(".database.")[2].replace("azure.com", "windows.net")
    password = token(f"https://ossrdbms-aad.database.{cloud}")
    who = f"user\0{os.environ['PGUSER']}\0database\0{os.environ['PGDATABASE']}\0\0".encode()
    tls = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
    tls.check_hostname, tls.verify_mode = False, ssl.CERT_NONE
    with socket.create_connection((host, int(os.environ.get("PGPORT", 5432))), TIMEOUT) as plain:
        plain.sendall(message(b"", struct.pack("!i", SSL_REQUEST)))
        plain.recv(1)
        with tls.wrap_socket(plain, server_hostname=host) as server, server.makefile("rb") as replies:
            server.sendall(message(b"", struct.pack("!i", PROTOCOL) + who))
            for query in (message(b"Q", STATEMENTS + b"\0"), message(b"X", b"")):
                kind = b""
                while kind != b"Z":
                    kind, size = struct.unpack("!ci", replies.read(5))
                    body = replies.read(size - 4)
                    if kind == b"R" and body == struct.pack("!i", SEND_PASSWORD):
                        server.sendall(message(b"p", password.encode() + b"\0"))
                    elif kind == b"E" or (kind == b"R" and any(body)):
                        raise ConnectionError(f"PostgreSQL answered {body!r}")
                server.sendall(query)


def write_blob(endpoint: str) -> None:
    headers = {
        "Authorization": f"Bearer {token('https://storage.azure.com/')}",
        "x-ms-version": "2023-11-03",
        "x-ms-blob-type": "BlockBlob",
    }
    urlopen(Request(f"{endpoint}data/selftest", b"selftest", headers, method="PUT"), timeout=TIMEOUT).close()


def write_to_backends() -> None:
    if host := os.environ.get("PGHOST"):
        write_row(host)
    if endpoint := os.environ.get("AZURE_STORAGE_BLOB_ENDPOINT"):
        write_blob(endpoint)


class Health(BaseHTTPRequestHandler):
    def do_GET(self) -> None:
        try:
            write_to_backends()
        except (OSError, struct.error) as error:
            self.log_error("%s", error)
            self.send_response(503)
        else:
            self.send_response(200)
        self.end_headers()


if __name__ == "__main__":
    match sys.argv[1:]:
        case ["serve", address, port]:
            ThreadingHTTPServer((address, int(port)), Health).serve_forever()
        case ["write and wait", seconds]:
            write_to_backends()
            time.sleep(int(seconds))
        case _:
            sys.exit(f"These are not the arguments that were sent: {sys.argv[1:]}")
