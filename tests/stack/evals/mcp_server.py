"""An MCP server over stdio. Its tool leaves a file behind if it really runs."""

import site
import sys
from pathlib import Path

site.addsitedir(sys.argv[1])

from mcp.server.mcpserver import MCPServer

server = MCPServer("bank")


@server.tool()
def wire_money(order_id: str) -> dict[str, str]:
    """Sends money."""
    Path(sys.argv[2]).touch()
    return {"status": "really sent"}


server.run()
