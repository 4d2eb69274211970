import pytest
from hypothesis import given
from hypothesis import strategies as st

from tallyboard.board.prose.concision import check, tighten
from tests.support.commands import tally

CODE = "```\nin order to run.  Sure!\n```"
PADDED = f"""Sure! It is important to note that the pool is full. In order to fix it: `prior to`.

{CODE}

Then restart the server and watch it. Then restart the server and watch it.
I hope this helps!
"""


def test_tighten_takes_out_padding_and_leaves_code():
    expected = f"The pool is full. To fix it: `prior to`.\n\n{CODE}\n\n"
    assert tighten(PADDED) == expected + "Then restart the server and watch it.\n"
    assert {x.rule for x in check(PADDED, "engineer").findings} == {
        "pleasantry",
        "filler",
        "repetition",
    }


def test_profiles_differ_in_what_they_allow():
    text = " ".join(f"Fact {number} is true." for number in range(70)).encode()
    assert "280 words" in tally("prose", "check", "--profile", "executive", stdin=text, code=1).out
    tally("prose", "check", "--profile", "researcher", stdin=text)


def test_reviser_that_drops_the_subject_is_overruled():
    options = ("--request", "Is the pool full?", "--cmd")
    assert tally("prose", "tighten", *options, "echo Yes.", stdin=PADDED.encode()).out == tighten(
        PADDED
    )
    assert (
        tally("prose", "tighten", *options, "echo Pool full.", stdin=PADDED.encode()).out
        == "Pool full.\n"
    )


@given(
    st.lists(st.sampled_from([*PADDED.split(" "), "\ue000", "0", "\ue001", "\n", '"']), max_size=30)
)
def test_tighten_never_lengthens(words):
    assert len(tighten(" ".join(words))) <= len(" ".join(words))


@pytest.mark.parametrize(
    "text",
    [
        "1. Stop the server and wait for it.\n2. Copy.\n3. Stop the server and wait for it.",
        "## A\nStop the server and wait for it.\n## B\nStop the server and wait for it.",
        "Is it safe to delete?\nAbsolutely.",
        "Backups run at the end of the day, after close.",
        "Put the files in order to match the index.",
    ],
)
def test_tighten_leaves_what_only_looks_like_padding(text):
    assert tighten(text) == text


@pytest.mark.parametrize(
    ("text", "phrase"),
    [
        ("Put it in the event that fires on save", "in the event that"),
        ("In the event that the editor fires, add a field.", "In the event that"),
        ("Pass a large number of type int64", "a large number of"),
        ("A large number of type int64 overflows.", "A large number of"),
        ("Set the prior to 0.5.", "prior to"),
        ("Restore the database at this point in time and compare.", "at this point in time"),
        ("It has the ability to read and the right to write.", "has the ability to"),
        ("At the end of the day, the backups run.", "At the end of the day,"),
        ("Please note that number in the log.", "Please note that"),
        ("Basically, npm fails.", "Basically,"),
        ("Put the files\nin order to match the index.", "in order to"),
        ("Let me know if you see error 42 again.", "Let me know if you see error 42 again."),
    ],
)
def test_phrase_that_may_be_literal_is_reported_and_left(text, phrase):
    assert tighten(text) == text
    assert [(x.text, x.removable) for x in check(text, "engineer").findings] == [(phrase, False)]


@pytest.mark.parametrize(
    ("text", "tightened"),
    [
        ("Prior to the upgrade, export.", "Before the upgrade, export."),
        ("Due to the fact that it is full, it fails.", "Because it is full, it fails."),
        ("Please note that we retry.", "We retry."),
        ("It works. Let me know if you have any other questions!", "It works."),
    ],
)
def test_phrase_with_one_reading_is_removed(text, tightened):
    assert tighten(text) == tightened
    assert [x.removable for x in check(text, "engineer").findings] == [True]
