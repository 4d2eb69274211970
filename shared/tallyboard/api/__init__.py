"""The board over HTTP and MCP."""
