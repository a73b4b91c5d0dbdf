"""The benchmark's `small` tool on the official Python SDK, which answers at the pace of a real server."""

from mcp.server.mcpserver import MCPServer

server = MCPServer("bench", log_level="WARNING")


@server.tool()
async def small(count: int) -> str:
    return "finished"


server.run()
