"""The floor over HTTP: calls on one kept connection. Usage: python http_client.py PORT CALLS"""

import json
import sys
from http.client import HTTPConnection

connection = HTTPConnection("127.0.0.1", int(sys.argv[1]))
for number in range(int(sys.argv[2])):
    params = {"name": "small", "arguments": {"count": number}}
    request = {"jsonrpc": "2.0", "id": number, "method": "tools/call", "params": params}
    connection.request("POST", "/mcp", json.dumps(request).encode(), {"Content-Type": "application/json"})
    json.loads(connection.getresponse().read())
