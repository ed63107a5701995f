"""An MCP server whose one tool fails in a way that only `isError` shows."""

from mcp.server.mcpserver import MCPServer
from mcp.types import CallToolResult, TextContent

server = MCPServer("shop")


@server.tool()
def refund(order: int) -> CallToolResult:
    return CallToolResult(content=[TextContent(type="text", text="Order not found")], is_error=True)


if __name__ == "__main__":
    server.run()
