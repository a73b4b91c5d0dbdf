"""The benchmark's server: plain Python on stdio, 2025-11-25. Usage: python server.py TOOLS [http]"""

import json
import sys
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import Any


def tool(name: str) -> dict[str, Any]:
    count = {"type": "integer", "description": "How many, such as 20."}
    words = {"type": "string", "description": f"Words that {name} should look for."}
    return {
        "name": name,
        "description": f"Runs {name} on the ledger and returns what it found. Use it when the user asks for {name}.",
        "inputSchema": {"type": "object", "properties": {"count": count, "words": words}},
        "annotations": {"readOnlyHint": True},
    }


def send(**message: object) -> None:
    sys.stdout.write(json.dumps({"jsonrpc": "2.0", **message}) + "\n")


def call(params: dict[str, Any]) -> str:
    count: int = params.get("arguments", {}).get("count", 0)
    if params["name"] == "large":
        return "Forty bytes of text, and one line break\n" * (count // 40)
    if params["name"] == "report_0":
        order = {"status": "open", "total": 80.1, "notes": "Leave it with the neighbour, and ring twice."}
        return json.dumps({"orders": [{"id": f"ord_{row:06}", **order} for row in range(count)]})
    token = params.get("_meta", {}).get("progressToken", 0)
    for done in range(count if params["name"] == "flood" else 0):
        send(method="notifications/progress", params={"progressToken": token, "progress": done, "total": count})
    return "finished"


def answer(method: str, params: dict[str, Any]) -> dict[str, Any]:
    if method == "initialize":
        info = {"name": "bench", "version": "1"}
        return {"result": {"protocolVersion": "2025-11-25", "capabilities": {"tools": {}}, "serverInfo": info}}
    if method == "tools/list":
        names = ["small", "large", "flood", *(f"report_{index}" for index in range(int(sys.argv[1]) - 3))]
        return {"result": {"tools": [tool(name) for name in names]}}
    if method == "tools/call":
        is_error = params.get("arguments", {}).get("count", 0) < 0
        return {"result": {"content": [{"type": "text", "text": call(params)}], "isError": is_error}}
    return {"error": {"code": -32601, "message": "no such method"}}


class Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def do_POST(self) -> None:
        request = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        reply = {"jsonrpc": "2.0", "id": request.get("id"), **answer(request["method"], request.get("params", {}))}
        body = json.dumps(reply).encode() if "id" in request else b""
        self.send_response_only(200 if body else 202)
        self.send_header("Content-Type", "application/json")
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        self.wfile.write(body)


if "http" in sys.argv:
    listener = ThreadingHTTPServer(("127.0.0.1", 0), Handler)
    print(listener.server_port, flush=True)
    listener.serve_forever()

for line in sys.stdin:
    request = json.loads(line)
    if "id" in request:
        send(id=request["id"], **answer(request["method"], request.get("params", {})))
        sys.stdout.flush()
