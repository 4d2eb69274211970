"""The demo's coding agent: it adds a dish to the one line of menu.txt, or resolves a conflict."""

import re
import sys
from pathlib import Path

MENU = Path("menu.txt")


def main() -> None:
    asked = re.search(r"Add (\w+) to the menu", sys.stdin.readline())
    if not asked:
        sys.exit("This agent can only add dishes.")
    lines = MENU.read_text().splitlines()
    sides = [line for line in lines if not line.startswith(("<<<<<<<", "=======", ">>>>>>>"))]
    dishes = {asked[1], *(dish for side in sides for dish in side.split(", "))}
    MENU.write_text(", ".join(sorted(dishes)) + "\n")
    print("Kept the dishes of both sides." if len(sides) > 1 else f"Added {asked[1]}.")


if __name__ == "__main__":
    main()
