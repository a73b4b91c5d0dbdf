"""A small server on the official Python SDK, 1.x or 2.x. Usage: python server.py stdio|http|sse"""

import socket
import sys
from importlib import import_module
from importlib.metadata import version

import uvicorn

if version("mcp").startswith("1."):
    server = import_module("mcp.server.fastmcp").FastMCP("python-1")
else:
    server = import_module("mcp.server.mcpserver").MCPServer("python-2")


@server.tool()
def add(a: int, b: int) -> int:
    return a + b


@server.tool()
def fail() -> str:
    raise ValueError("it failed")


@server.resource("interop://note")
def note() -> str:
    return "a note"


@server.prompt()
def greet(name: str) -> str:
    return f"Greet {name}"


def serve_on_loopback(transport: str) -> None:
    app, path = (server.sse_app(), "sse") if transport == "sse" else (server.streamable_http_app(), "mcp")
    listener = socket.create_server(("127.0.0.1", 0))
    print(f"http://127.0.0.1:{listener.getsockname()[1]}/{path}", flush=True)
    uvicorn.Server(uvicorn.Config(app, log_level="error", timeout_graceful_shutdown=1)).run([listener])


if sys.argv[1] == "stdio":
    server.run()
else:
    serve_on_loopback(sys.argv[1])
