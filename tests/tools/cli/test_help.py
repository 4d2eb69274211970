import re

import pytest

from tests.support.commands import tally


def test_help_leads_with_the_everyday_commands():
    first = re.search(r"^(\w[\w ]+):\n((?:  .*\n)+)", tally("--help").out, re.MULTILINE)
    assert first[1] == "Start here"
    names = re.findall(r"^  (\w+)", first[2], re.MULTILINE)
    assert names == ["init", "task", "up", "needs", "digest", "console", "demo", "doctor"]


def test_group_does_not_cut_its_commands_lines_short():
    assert "..." not in tally("task", "--help").out.partition("Commands:")[2]


@pytest.mark.parametrize(
    ("typed", "meant"),
    [
        ("list", "tally task list"),
        ("help", "tally --help"),
        ("task help", "tally task --help"),
        ("version", "tally --version"),
        ("digets", "digest"),
    ],
)
def test_unknown_command_is_answered_with_what_was_meant(typed, meant):
    assert tally(*typed.split(), code=2).err.endswith(f"`{meant}`.\n")
