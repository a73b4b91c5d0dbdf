"""Lists one case's tools on stdio, in either era. Usage: python serve.py CASE_FILE"""

import json
import sys
from pathlib import Path
from typing import Any

case = json.loads(Path(sys.argv[1]).read_text())
size = case.get("page", len(case["tools"]))


def result(method: str, params: dict[str, Any]) -> dict[str, Any] | None:
    info = case.get("info", {"name": "desk", "version": "1"})
    if method == "initialize" and "legacy" in case["eras"]:
        return {"protocolVersion": params["protocolVersion"], "capabilities": {"tools": {}}, "serverInfo": info}
    if method == "server/discover" and "modern" in case["eras"]:
        meta = {"io.modelcontextprotocol/serverInfo": info}
        return {"supportedVersions": ["2026-07-28"], "capabilities": {"tools": {}}, "_meta": meta}
    if method == "tools/list":
        start = int(params.get("cursor", 0))
        more = {"nextCursor": str(start + size)} if start + size < len(case["tools"]) else {}
        return {"tools": case["tools"][start : start + size], **more}
    return None


for request in map(json.loads, sys.stdin):
    if "id" in request:
        params = request.get("params") or {}
        found = result(request["method"], params)
        if found and "io.modelcontextprotocol/protocolVersion" in params.get("_meta", {}):
            found |= {"resultType": "complete", "ttlMs": 0, "cacheScope": "private"}
        body = {"result": found} if found else {"error": {"code": -32601, "message": "Method not found"}}
        print(json.dumps({"jsonrpc": "2.0", "id": request["id"], **body}), flush=True)
