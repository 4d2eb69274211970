import json
import os
import subprocess
from pathlib import Path

from tallyboard.board.memory.model import fetch
from tests.support.commands import TALLY, git, new_repository, tally, tally_json

NOTES = """\
---
title: Notes
---
# Notes

## Deploys
Run the script:
```sh
# not a heading
./deploy
```

## Gotchas
- The cache is per process.
  It is cleared on restart.
-\u00a0Flags need a restart.
"""


def texts():
    return [each["text"] for each in tally_json("memory", "list")][::-1]


def test_two_checkouts_claiming_by_absolute_path_meet_in_one_project(either, tmp_path, monkeypatch):
    repository = new_repository(tmp_path / "app")
    git("worktree", "add", tmp_path / "tree", cwd=repository)
    git("clone", repository, "clone")
    tally("claim", repository / "src" / "a.py")
    for name in "tree", "clone":
        key = tally_json("register", name)["api_key"]
        granted = tally_json("claim", tmp_path / name / "src" / "a.py", "--key", key)
        assert (granted["project"], granted["scope"]) == ("app", "src/a.py")
        assert granted["conflicts"][0]["agent"] == "local"
    (repository / "src").mkdir()
    monkeypatch.chdir(repository / "src")
    tally("memory", "add", "Mind the gap", "--scope", "a.py")
    assert all(
        x in tally("memory", "context", "a.py").out for x in ("Mind the gap", "tree: src/a.py")
    )
    assert "keyword only" in tally("memory", "search", "gap").err


def test_notes_are_imported_once_from_markdown_jsonl_and_beads():
    Path("NOTES.md").write_bytes(NOTES.replace("\n", "\r\n").encode("utf-8-sig"))
    records = [
        {"text": "Plain", "tags": ["a"], "written-by": "someone"},
        {"_type": "memory", "key": "k", "value": "From beads"},
        {"id": "b-1", "title": "An issue", "issue_type": "task"},
    ]
    Path("old.jsonl").write_text("\n".join(map(json.dumps, records)))
    reports = [tally_json("memory", "import", "NOTES.md", "old.jsonl") for _ in range(2)]
    assert [tuple(report.values()) for report in reports] == [(5, 0, 1), (0, 5, 1)]
    assert texts() == [
        "Notes > Deploys: Run the script:\n```sh\n# not a heading\n./deploy\n```",
        "Notes > Gotchas: The cache is per process.\n  It is cleared on restart.",
        "Notes > Gotchas: Flags need a restart.",
        "Plain",
        "From beads",
    ]
    assert tally_json("memory", "show", 4)["metadata"] == {"written_by": "someone"}


def test_bad_note_is_refused_by_file_and_line_before_anything_is_written():
    Path("old.jsonl").write_text('{"text": "Fine"}\n{"text": "x", "confidence": 7}\n')
    assert "old.jsonl: Line 2: `confidence`" in tally("memory", "import", "old.jsonl", code=1).err
    assert texts() == []


def test_starter_queries_can_be_scored_on_the_board_they_came_from():
    tally(
        "memory", "add", "The cache is cleared on restart", "--scope", "cache.py", "--project", "a"
    )
    tally("memory", "capture", "-", stdin=b"A log of the day's work")
    tally("memory", "consolidate")
    assert tally_json("memory", "status")["candidates"] == 1
    Path("queries.jsonl").write_text(tally("memory", "eval", "--starter").out)
    scores = {
        each["path"]: each["recall"] for each in tally_json("memory", "eval", "queries.jsonl")
    }
    assert scores == {"search, keyword": 1, "context": 1, "brief": 1}


def test_model_leaves_no_device_id_or_telemetry_behind(model, tmp_path):
    folder, user = fetch("auto")[1].parent, tmp_path / "user"
    user.mkdir()
    variables = {"TALLY_MODEL": str(folder), "HOME": str(user), "XDG_CACHE_HOME": str(user)}
    inherited = {name: x for name, x in os.environ.items() if not name.startswith("ORT_")}
    subprocess.run([*TALLY, "memory", "add", "A fact"], env=inherited | variables, check=True)
    assert tally_json("memory", "status")["without_vectors"] == 0
    assert list(user.iterdir()) == []
