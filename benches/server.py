"""The benchmark's server: plain Python on stdio, 2025-11-25. Usage: python server.py TOOLS"""

import json
import sys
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
    count = params.get("arguments", {}).get("count", 0)
    if params["name"] == "large":
        return "Forty bytes of text, and one line break\n" * (count // 40)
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
        return {"result": {"content": [{"type": "text", "text": call(params)}]}}
    return {"error": {"code": -32601, "message": "no such method"}}


for line in sys.stdin:
    request = json.loads(line)
    if "id" in request:
        send(id=request["id"], **answer(request["method"], request.get("params", {})))
        sys.stdout.flush()
