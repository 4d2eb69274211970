"""Routing labelled requests: `python -m tests.bench.routing FILE.tsv [--show]`."""

import csv
import sys
from collections import Counter
from pathlib import Path

from tallyboard.board.routing.roster import DEFAULT, Roster
from tallyboard.board.routing.router import route
from tallyboard.core.kernel.files import read_toml


def outcomes(path):
    roster = read_toml(DEFAULT, Roster)
    with path.open(encoding="utf-8") as file:
        for row in csv.DictReader(file, dialect="excel-tab"):
            lane = route(row["request"], roster).decided
            yield "right" if lane == row["lane"] else "wrong" if lane else "abstained", lane, row


if __name__ == "__main__":
    found = list(outcomes(Path(sys.argv[1])))
    for outcome, lane, row in found if "--show" in sys.argv else ():
        if outcome != "right":
            print(row["lane"], "->", lane, row["request"])
    for outcome, count in Counter(each[0] for each in found).most_common():
        print(f"{outcome}: {count} of {len(found)} ({count / len(found):.1%})")
