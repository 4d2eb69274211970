"""The MCP server: its protocol and its tools, whatever carries them."""
