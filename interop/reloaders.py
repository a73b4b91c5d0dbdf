"""Saves a server's file under its reloader, and checks that `--watch` calls only the process of the latest save.

Usage: python reloaders.py MCPLOUPE WORK SAVES
"""

import os
import pty
import select
import signal
import socket
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from pathlib import Path

MCPLOUPE, WORK, SAVES = sys.argv[1], Path(sys.argv[2]), int(sys.argv[3])
PYTHON_SERVER = """
from mcp.server.mcpserver import MCPServer
from mcp.types import ToolAnnotations
server = MCPServer("reloaded")
@server.tool(annotations=ToolAnnotations(readOnlyHint=True))
def build() -> str:
    print("BUILD", file=open("../calls", "a"), flush=True)
    return "BUILD"
app = server.streamable_http_app()
"""
NODE_SERVER = """
import { appendFileSync } from "node:fs";
import { createServer } from "node:http";
import { McpServer, createMcpHandler } from "@modelcontextprotocol/server";
import { toNodeHandler } from "@modelcontextprotocol/node";
createServer(toNodeHandler(createMcpHandler(() => {
  const server = new McpServer({ name: "reloaded", version: "1" });
  server.registerTool("build", { annotations: { readOnlyHint: true } }, () => {
    appendFileSync("../calls", "BUILD\\n");
    return { content: [{ type: "text", text: "BUILD" }] };
  });
  return server;
}))).listen(Number(process.argv[2]), "127.0.0.1");
"""


def has_more_words(file: Path, count: int) -> bool:
    return len(file.read_text().split()) > count


def until(holds: Callable[[], bool], terminal: int | None, what: str) -> bytes:
    """Keeps reading the terminal meanwhile, and gives what it showed."""
    deadline, shown = time.monotonic() + 30, b""
    while not holds():
        if time.monotonic() > deadline:
            sys.exit(f"FAILED: waited in vain for {what}\n{shown[-2000:].decode(errors='replace')}")
        if select.select([] if terminal is None else [terminal], [], [], 0.02)[0] and terminal is not None:
            shown += os.read(terminal, 1 << 16)
    return shown


def trial(name: str, file: str, source: str, command: list[str], protocol: str, front: list[str]) -> None:
    with tempfile.TemporaryDirectory(dir=WORK) as folder, socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
        free.close()
        code, calls = Path(folder, "src", file), Path(folder, "calls")
        code.parent.mkdir()
        calls.touch()
        code.write_text(source.replace("BUILD", "0"))
        quiet = subprocess.DEVNULL
        server = subprocess.Popen([*command, str(port)], cwd=code.parent, stdout=quiet, stderr=quiet, process_group=0)
        url = f"http://127.0.0.1:{port}/mcp"
        terminal, theirs = pty.openpty()
        subprocess.run(["stty", "rows", "24", "cols", "80"], stdin=theirs, check=True)
        watching = None
        try:
            until(lambda: subprocess.run([MCPLOUPE, "tools", url], capture_output=True).returncode == 0, None, name)
            words = [MCPLOUPE, *front, "--watch", str(code.parent), "--protocol", protocol, "-s", url]
            watching = subprocess.Popen(words, stdin=theirs, stdout=theirs, stderr=theirs)
            # In the dashboard, Enter opens the tool's form and then sends it.
            shown = b""
            while not front and b"build" not in shown:
                shown += os.read(terminal, 1 << 16)
            os.write(terminal, b"\r\r")
            for save in range(SAVES + 1):
                if save > 0:
                    # Python takes a file of the same size and second for unchanged.
                    code.write_text(source.replace("BUILD", str(save)) + "\n" * save)
                until(partial(has_more_words, calls, save), terminal, f"{name}, save {save}")
            if calls.read_text().split() != [str(save) for save in range(SAVES + 1)]:
                sys.exit(f"FAILED: under {name}, the calls reached the builds {calls.read_text().split()}")
        finally:
            if watching:
                watching.kill()
            with suppress(ProcessLookupError):
                os.killpg(server.pid, signal.SIGKILL)
    print(f"ok: {SAVES} saves under {name}, {protocol}, {'a command' if front else 'the dashboard'}", flush=True)


for protocol in "legacy", "modern":
    for front in [], ["call", "build"]:
        uvicorn = [sys.executable, "-m", "uvicorn", "server:app", "--reload", "--port"]
        trial("uvicorn --reload", "server.py", PYTHON_SERVER, uvicorn, protocol, front)
        trial("node --watch", "server.js", NODE_SERVER, ["node", "--watch", "server.js"], protocol, front)
