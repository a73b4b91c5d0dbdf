"""Runs the tool library's tests on a sound server and on each flaw, over stdio and HTTP.

Usage: python judge.py MCPLOUPE SDK COMMAND...
"""

import json
import shutil
import socket
import subprocess
import sys
import tempfile
from pathlib import Path

mcploupe, sdk, *command = sys.argv[1:]
OWNER = "a loan is its owner's alone"
AUDITED = "a loan is priced, announced and audited"
# A flaw, the test that must notice it, and whether that takes a second replica.
FLAWS = [
    ("no-audit", AUDITED, False),
    ("no-notification", AUDITED, False),
    ("any-user", OWNER, False),
    ("loans-in-memory", "a loan outlives the process", False),
    ("loans-in-memory", OWNER, True),
    ("key-in-memory", "leaving asks first", True),
    *([("tasks-in-memory", "stocktaking ends", True)] if sdk == "Python" else []),
]


def project(transport: str) -> str:
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    is_http = transport == "http"
    identity = "headers = {{ X-User = '{}' }}" if is_http else "env = {{ LENDING_USER = '{}' }}"
    return f"""
        [server]
        command = {json.dumps([*command, transport])}
        {"url = 'http://127.0.0.1:${MCPLOUPE_PORT}/mcp'" if is_http else ""}
        env = {{ PRICES = "http://127.0.0.1:{port}" }}
        [callers.ines]
        {identity.format("ines")}
        [callers.omar]
        {identity.format("omar")}
        [services.prices]
        command = ["python3", "-m", "http.server", "--bind", "127.0.0.1", "--directory", "prices", "{port}"]
        ready = "http://127.0.0.1:{port}"
    """


def failures(folder: Path, *flags: str) -> dict[str, bool | None]:
    """The tests that fail, and whether each passes on one process."""
    ran = subprocess.run([mcploupe, "test", "--json", *flags], cwd=folder, capture_output=True, text=True, check=False)
    assert ran.returncode in (0, 1), ran.stdout + ran.stderr
    return {test["name"]: test["passes_alone"] for test in json.loads(ran.stdout)["tests"] if not test["passed"]}


for transport in "stdio", "http":
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(shutil.copytree(Path(__file__).parent, Path(scratch, "lending")))
        (folder / "mcploupe.toml").write_text(project(transport))
        if sdk != "Python":
            (folder / "tests/mcp/stock.toml").unlink()
        assert not (failed := failures(folder, "--replicas", "2", "--jobs", "2")), failed
        for flaw, test, needs_replicas in FLAWS:
            failed = failures(folder, "-e", f"FLAW={flaw}", "-k", test, "--replicas", str(1 + needs_replicas))
            assert failed == {test: needs_replicas or None}, (transport, flaw, failed)
    print(f"ok: callers, services, restarts and replicas on the {sdk} SDK over {transport}")
