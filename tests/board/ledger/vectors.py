"""Checks the tree against published values: `python -m tests.board.ledger.vectors FILE.json`."""

import json
import sys
from pathlib import Path

from tallyboard.board.ledger import merkle


def hashes_of(leaves, spans):
    """As the board works them out: from what each leaf's row stores."""
    frontier = []
    stored = [merkle.append(frontier, n, merkle.leaf_hash(x)) for n, x in enumerate(leaves, 1)]
    return [
        merkle.fold(
            [bytes.fromhex(stored[end - 1][h * 64 :][:64]) for end, h in merkle.nodes(span)]
        )
        for span in spans
    ]


if __name__ == "__main__":
    vectors = json.loads(Path(sys.argv[1]).read_text())
    leaves = [bytes.fromhex(each) for each in vectors["leaf_inputs_hex"]]
    roots = {"0": vectors["empty_root_hex"], **vectors["roots_hex"]}
    cases = [([(0, int(size))], [root]) for size, root in roots.items()]
    for each in vectors["inclusion"]:
        spans = merkle.inclusion_spans(each["leaf_index"], each["tree_size"])
        cases.append((spans, each["proof_hex"]))
    for each in vectors["consistency"]:
        old, new = (value for name, value in each.items() if "size" in name)
        cases.append((merkle.consistency_spans(old, new), each["proof_hex"]))
    for spans, expected in cases:
        assert [each.hex() for each in hashes_of(leaves, spans)] == expected, spans
    print(f"{len(cases)} roots and proofs match.")
