"""Programs from conda-forge that the slow tests run."""

import os
import pwd
import signal
import socket
import subprocess
import sys
import tempfile
from contextlib import contextmanager
from pathlib import Path

import platformdirs
import trustme

from support.plane import eventually_sync


def conda_prefix(name, version, cache=platformdirs.user_cache_path):
    command = [
        sys.executable,
        Path(__file__).with_name("fetch_package.py"),
        name,
        version,
        cache("tenant-operator"),
    ]
    return Path(subprocess.check_output(command, text=True).strip())


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return listener.getsockname()[1]


@contextmanager
def running_postgres(user, password, database, method="scram-sha-256"):
    """As in Azure, it takes only TLS, and the login is no superuser. Gives its port."""
    # It refuses to run as root, and no other user may look into root's own cache.
    root, port, account = os.geteuid() == 0, free_port(), {}
    prefix = conda_prefix(
        "postgresql", "18", platformdirs.site_cache_path if root else platformdirs.user_cache_path
    )
    with tempfile.TemporaryDirectory(prefix="postgres-") as scratch:
        home = Path(scratch)
        trustme.CA().issue_cert("localhost").private_key_and_cert_chain_pem.write_to_path(home / "tls.pem")
        (home / "tls.pem").chmod(0o600)
        (home / "hba.conf").write_text(f"hostssl all all 127.0.0.1/32 {method}\n")
        if root:
            nobody = pwd.getpwnam("nobody")
            account = {"user": nobody.pw_uid, "group": nobody.pw_gid, "extra_groups": []}
            for path in (home, home / "tls.pem"):
                os.chown(path, nobody.pw_uid, nobody.pw_gid)
        options = {"cwd": home, "env": {"PGDATA": str(home / "data")}, "text": True, **account}
        postgres = prefix / "bin" / "postgres"
        subprocess.run([prefix / "bin" / "initdb", "--no-sync", "-E", "UTF8"], check=True, **options)
        setup = f"CREATE ROLE {user} LOGIN PASSWORD '{password}'\nCREATE DATABASE {database} OWNER {user}\n"
        subprocess.run([postgres, "--single", "-F", "postgres"], input=setup, check=True, **options)
        settings = {
            "listen_addresses": "127.0.0.1",
            "port": port,
            "unix_socket_directories": "",
            "hba_file": home / "hba.conf",
            "ssl": "on",
            "ssl_cert_file": home / "tls.pem",
            "ssl_key_file": home / "tls.pem",
        }
        with subprocess.Popen(
            [postgres, "-F", *(f"--{k}={v}" for k, v in settings.items())], **options
        ) as server:
            try:
                ask = [prefix / "bin" / "pg_isready", "-q", "-h", "127.0.0.1", "-p", str(port)]
                eventually_sync(lambda: subprocess.run(ask).returncode == 0, "PostgreSQL to start")
                yield port
            finally:
                server.send_signal(signal.SIGINT)
