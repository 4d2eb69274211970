"""Stands in for a model. `script.json` gives each purpose's replies, of which the last repeats."""

import json
import os
import sys
from pathlib import Path

purpose, log = os.environ["TALLY_PURPOSE"], Path("calls.jsonl")
before = log.read_text().count(f'{{"purpose": "{purpose}"') if log.exists() else 0
with log.open("a") as file:
    call = {"purpose": purpose, "tier": os.environ["TALLY_TIER"], "prompt": sys.stdin.read()}
    file.write(json.dumps(call) + "\n")
replies = json.loads(Path("script.json").read_text())[purpose]
print(replies[min(before, len(replies) - 1)])
