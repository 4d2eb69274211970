"""The official TypeScript MCP client. `python -m tests.support.typescript` fetches it."""

import subprocess

from tests.support.sqld import FETCHED

FOLDER = FETCHED.with_name("mcp-client")
PACKAGE = "@modelcontextprotocol/client@2.6.0"

if __name__ == "__main__" and not (FOLDER / "node_modules").exists():
    FOLDER.mkdir(parents=True, exist_ok=True)
    install = ["npm", "install", PACKAGE, "--prefix", FOLDER, "--ignore-scripts", "--silent"]
    subprocess.run(install, check=True)
