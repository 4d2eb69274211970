import json
import random
import re
from pathlib import Path

import pytest

from tallyboard.tools.importers.notes.found import Read
from tallyboard.tools.importers.notes.markdown import from_markdown
from tests.support.boards import ACCEPTANCE
from tests.support.commands import new_repository, tally, tally_json


def texts(markdown):
    return [each.note["text"] for each in from_markdown(markdown) if isinstance(each, Read)]


def stored():
    return tally_json("memory", "list", "--all")[::-1]


@pytest.mark.parametrize("end", ["\n", "\r\n", "\r"])
def test_note_opens_with_every_heading_above_it(end):
    written = "Never do\n===\n\n### Git\n- Force-push\n- Amend\n## SQL ##\nDrop\n# Do\nTest\n"
    assert texts(f"---\nname: x\n---\n{written}".replace("\n", end)) == [
        "Never do > Git: Force-push",
        "Never do > Git: Amend",
        "Never do > SQL: Drop",
        "Do: Test",
    ]


def test_summary_of_a_long_item_still_has_its_prohibition():
    Path("n.md").write_text(f"## Never\n### Git\n- Force-push to main when {'a test fails, ' * 20}")
    tally("memory", "import", "n.md")
    assert stored()[0]["summary"].startswith("Never > Git: Force-push")


def test_front_matter_is_kept_though_it_is_not_valid_yaml():
    Path("fog.mdc").write_text(
        "---\nname: fog\ndescription: Use when: fog hides the edge, see #12\ntype: Warning\n"
        "globs: *.{ts,tsx}, src/**\npaths: a.py\ntags: [a, b]\n---\n\nPlan 24, done.\n"
    )
    tally("memory", "import", "fog.mdc")
    [entry] = stored()
    assert entry["text"] == "Use when: fog hides the edge, see #12: Plan 24, done."
    assert (entry["scopes"], entry["tags"]) == (
        ["**/*.ts", "**/*.tsx", "src/**", "a.py"],
        ["a", "b"],
    )
    assert (entry["type"], entry["metadata"]) == ("warning", {"name": "fog"})


def test_description_is_in_every_note_and_is_one_by_itself():
    long = "What went wrong in the spring, and what we have decided since then"
    assert all(long in x for x in texts(f"---\ndescription: >\n  {long}\n---\n- One\n- Two"))
    assert texts("---\ndescription: Only this\n---") == ["Only this"]


def test_text_between_two_rules_is_not_front_matter():
    assert texts("---\nKeep this line.\n\n---\nAnd this.") == ["Keep this line.\n\nAnd this."]


@pytest.mark.parametrize(
    ("lead", "row"),
    [
        ("Never run these:", "- Row {}"),
        ("**Never**", "\nRow {}"),
        ("| Never |\n|---|", "| Row {} |"),
    ],
)
def test_each_part_of_a_long_section_keeps_what_introduces_it(lead, row):
    parts = texts("\n".join(["## Shell", lead, *(row.format(n) for n in range(3000))]))
    assert len(parts) > 10
    assert all(x.startswith("Shell:") and "Never" in x and len(x) < 2500 for x in parts)
    assert re.findall(r"Row (\d+)", " ".join(parts)) == [str(n) for n in range(3000)]


def test_no_word_is_lost_from_any_mix_of_blocks():
    forms = ["{}", "- {}", "  - {}", "1. {}", "> {}", "    {}", "```{}", "```", "", "---", "<p>{}"]
    forms += ["[{}]: x", "| {} |", "|---|", "## {} a b c", "# {} a b c", "{} " + "long " * 500]
    for seed in range(200):
        chosen = random.Random(seed).choices(forms, k=25)
        written = "\n".join(["Start", "", *(x.format(f"w{n}") for n, x in enumerate(chosen))])
        found, lines = list(from_markdown(written)), written.split("\n")
        kept = " ".join(x.note["text"] if isinstance(x, Read) else "" for x in found)
        if not any(x.what.startswith("a heading") for x in found if not isinstance(x, Read)):
            assert set(re.findall(r"w\d+", written)) == set(re.findall(r"w\d+", kept)), lines


def test_what_is_left_out_is_reported():
    Path("n.md").write_text("# Rules\n<!--\n## Old\n- Always force\n-->\n- Be kind\n## Later\n")
    done = tally("memory", "import", "n.md", "--format", "json")
    assert json.loads(done.out) == {"created": 1, "existing": 0, "skipped": 2}
    assert "n.md, line 2: left out a comment." in done.err
    assert "line 7: left out a heading with nothing under it." in done.err
    assert [x["text"] for x in stored()] == ["Rules: Be kind"]


def test_mentions_are_followed_once_and_only_inside_the_repository(tmp_path, monkeypatch):
    Path("private.md").write_text("Private")
    monkeypatch.chdir(new_repository(tmp_path / "app"))
    Path("docs").mkdir()
    Path("link.md").symlink_to(tmp_path / "private.md")
    Path(".env").write_text("TOKEN=1")
    Path("docs/never.md").write_text("- Force-push\n\n@../CLAUDE.md\n")
    Path("docs/quoted.md").write_text("Quoted")
    refused = "../private.md", "link.md", ".git/config", ".env", "gone.md", "~/notes.md"
    Path("CLAUDE.md").write_text(
        "Ask @ada, and see @README. `@docs/quoted.md`\n## Never\n@docs/never.md\n"
        + "".join(f"@{name}\n" for name in refused)
    )
    said = tally("memory", "import", "CLAUDE.md", "docs/never.md").err
    assert [x["text"] for x in stored()][1:] == ["Hello", "Never: Force-push"]
    assert re.findall(r"left out @(\S+),", said) == list(refused)


def test_jsonl_takes_numbers_as_text_and_any_letter_case():
    records = [
        {"text": 404, "type": " Warning", "confidence": "0.9", "tags": [2026], "id": 7},
        {"text": "Old", "status": "Archived"},
    ]
    Path("n.jsonl").write_text("\n".join(map(json.dumps, records)))
    assert "line 2: left out a retired note" in tally("memory", "import", "n.jsonl").err
    [entry] = stored()
    fields = [entry[name] for name in ("text", "type", "confidence", "tags", "source_ref")]
    assert fields == ["404", "warning", 0.9, ["2026"], "7"]


def test_plan_and_campaign_files_do_too():
    task = {"title": "Work", "acceptance": ACCEPTANCE, "review": "Auto", "body": None}
    tasks = [{"key": 1, **task}, {"key": "2", "depends_on": [1], **task}]
    Path("p.json").write_text(json.dumps({"title": 2026, "tasks": tasks, "budget": {"calls": "3"}}))
    assert tally_json("plan", "create", "p.json")["waves"] == [["1"], ["2"]]
    assert tally_json("task", "list")[0]["review"] == "auto"
    feature = {"feature_id": 1, "title": "A", "instruction": ACCEPTANCE, "priority": "2"}
    project = {"project_id": "App", "owner": "External:Bob", "features": [feature]}
    Path("c.json").write_text(json.dumps({"campaign_id": "c", "title": "C", "projects": [project]}))
    tally("campaign", "declare", "c.json")
    Path("s.json").write_text('{"project_id": "app", "feature_id": 1, "status": "DONE"}')
    tally("campaign", "ingest-status", "c", "s.json")
    assert tally_json("plan", "show", "c")["status"] == "done"
    Path("p.json").write_text(
        json.dumps({"title": "T", "tasks": tasks, "budget": {"calls": "1.5"}})
    )
    assert "`budget.calls`" in tally("plan", "create", "p.json", code=1).err


def test_sentence_or_bullet_that_introduces_others_is_kept_with_them():
    written = "## Secrets\nThey leak. Never do the following.\n### Logs\n- Log the tokens\n"
    written += "## Deploy\n- **Forbidden**\n- Deploy on Friday\n- **Say so first.**\n- **Last**"
    assert texts(written)[1:] == [
        "Secrets > Never do the following > Logs: Log the tokens",
        "Deploy: **Forbidden**: Deploy on Friday",
        "Deploy: **Forbidden**: **Say so first.**",
        "Deploy: **Last**",
    ]


def test_long_headings_leave_room_for_the_note_in_its_summary():
    title = "Guidance for whoever works on the billing service and its many neighbours"
    assert texts(f"# {title}\n## Never\n### Git\n- Amend") == [
        f"Never > Git: Amend\n\n(Under {title} > Never > Git)"
    ]


def test_instructions_in_a_subfolder_are_about_that_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(new_repository(tmp_path / "app"))
    Path("pkg").mkdir()
    for name in "AGENTS.md", "pkg/AGENTS.md":
        Path(name).write_text(f"From {name}")
    tally("memory", "import", "AGENTS.md", "pkg/AGENTS.md")
    assert [each["scopes"] for each in stored()] == [[], ["pkg"]]
