"""The official Python SDK's client, as a host. Usage: python client.py COMMAND [ARG]..."""

import asyncio
import os
import sys

from mcp import ClientSession, StdioServerParameters
from mcp.client.stdio import stdio_client


async def main() -> None:
    server = StdioServerParameters(command=sys.argv[1], args=sys.argv[2:], env=dict(os.environ))
    async with stdio_client(server) as streams, ClientSession(*streams) as session:
        await session.initialize()
        await session.list_tools()
        print((await session.call_tool("add", {"a": 4000, "b": 242})).model_dump_json())


asyncio.run(main())
