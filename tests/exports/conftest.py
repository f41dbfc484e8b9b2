"""A private PostgreSQL server, and a check that runs an export in each engine."""

import os
import shutil
import socket
import subprocess
import tempfile
from pathlib import Path

import pytest

from hornbeam.exports.verifying import verify

ENGINES = ["duckdb", "sqlite", "postgresql", "python", "onnx"]


@pytest.fixture(scope="session")
def postgresql():
    """The connection string of a server that lives in a temporary folder and listens on loopback."""
    pytest.importorskip("psycopg")
    found = [*Path("/usr/lib/postgresql").glob("*/bin/initdb"), *filter(None, [shutil.which("initdb")])]
    if not found:
        pytest.skip("PostgreSQL is not installed")
    programs = Path(found[0]).resolve().parent
    user = "postgres" if os.geteuid() == 0 else None  # It refuses to run as root.
    with tempfile.TemporaryDirectory() as folder, socket.socket() as probe:
        if user:
            shutil.chown(folder, user)
        probe.bind(("127.0.0.1", 0))
        port = probe.getsockname()[1]
        probe.close()

        def run(program, *arguments):
            command = [programs / program, "-D", f"{folder}/data", *arguments]
            subprocess.run(command, user=user, cwd=folder, check=True, capture_output=True, timeout=120)

        run("initdb", "--no-sync", "--auth=trust", "--username=tester", "--encoding=UTF8", "--locale=C")
        options = f"-p {port} -h 127.0.0.1 -k '' -F -c timezone=Asia/Tokyo"
        run("pg_ctl", "start", "--wait", "-l", f"{folder}/log", "-o", options)
        try:
            yield f"host=127.0.0.1 port={port} user=tester dbname=postgres"
        finally:
            run("pg_ctl", "stop", "--wait", "--mode=immediate")


class Engine:
    def __init__(self, name, connection):
        self.name, self.connection = name, connection
        self.target = name if name in ("python", "onnx") else "sql"

    def verify(self, model, data, **options):
        return verify(model, self.target, data, self.name, connection=self.connection, **options)

    def check(self, model, data, **options):
        result = self.verify(model, data, **options)
        assert result.passed, result.summary()


@pytest.fixture(params=ENGINES)
def engine(request):
    if request.param == "onnx":
        pytest.importorskip("onnxruntime")
    return Engine(
        request.param, request.getfixturevalue("postgresql") if request.param == "postgresql" else None
    )
