"""Stands in for a coding agent: it starts an MCP server, and runs hooks and commands in shells.

Each line of input is a JSON-RPC message for the server, or `[shell command, its input]`.
"""

import json
import subprocess
import sys

with subprocess.Popen(sys.argv[1:], stdin=subprocess.PIPE, stdout=subprocess.PIPE) as server:
    for line in sys.stdin:
        if isinstance(order := json.loads(line), dict):
            server.stdin.write(line.encode())
            server.stdin.flush()
            print(server.stdout.readline().decode().strip(), flush=True)
        else:
            done = subprocess.run(order[0], shell=True, input=order[1], text=True, stdout=-1)
            print(json.dumps(done.stdout), flush=True)
