import sqlite3
from contextlib import closing
from itertools import count
from pathlib import Path

import pytest

from tallyboard.tools.auditing.sources import DatabaseSource
from tallyboard.tools.auditing.verifying import verify
from tests.support.boards import Agent, refused
from tests.support.commands import tally
from tests.support.mcp import use
from tests.support.plans import step

WORD = "zqxjkv"
TEXT = f"The password is {WORD}, so keep it quiet."


class Keyed(Agent):
    """It sends every write under an idempotency key, so that the reply is stored."""

    keys = count()

    def call(self, method, path, headers=None, **fields):
        return super().call(method, path, {"Idempotency-Key": str(next(self.keys))}, **fields)


def held(agent, verb, **fields):
    agent.do("claim", task := agent.add())
    agent.do(verb, task, **fields)


# What leaks it, and the kind of the entry to redact.
LEAKS = {
    "task.created": lambda a: a.work(a.add(TEXT, body=TEXT, labels=[WORD], metadata={"k": WORD})),
    "task.edited": lambda a: a.edit(a.add(), acceptance=TEXT),
    "task.released": lambda a: held(a, "release", notes=TEXT),
    "task.delivered": lambda a: held(a, "deliver", content=TEXT, notes=TEXT),
    "task.rejected": lambda a: (a.work(a.add()), a.do("reject", 1, notes=TEXT)),
    "task.attached": lambda a: a.post("/v1/artifacts", content=TEXT, name=WORD, task=a.add()),
    "artifact.stored": lambda a: a.post("/v1/artifacts", content=TEXT),
    "thread.created": lambda a: a.say(title=TEXT, metadata={"k": WORD}),
    "post.created": lambda a: a.say(TEXT, attachments=[{"content": TEXT, "name": WORD}]),
    "entry.created": lambda a: a.remember(TEXT, tags=[WORD], scopes=[WORD]),
    "entry.replied": lambda a: a.post(f"/v1/entries/{a.remember('Hi')}/replies", text=TEXT),
    "gate.raised": lambda a: a.post("/v1/gates", tasks=[a.add()], question=TEXT, risk=TEXT),
    "plan.created": lambda a: a.post("/v1/plans", title=TEXT, tasks=[step("a")]),
    "agent.edited": lambda a: a.call("PATCH", "/v1/me", description=TEXT),
    "project.edited": lambda a: a.call("PUT", "/v1/projects/app", description=TEXT),
}


def places(board):
    """The tables that hold the word, the search indexes' own among them."""
    found = set()
    for [table] in board.sql("SELECT name FROM sqlite_master WHERE type = 'table'"):
        columns = [name for [name] in board.sql(f"SELECT name FROM pragma_table_info('{table}')")]
        holds = " OR ".join(f"instr(hex(\"{x}\"), hex('{WORD}'))" for x in columns)
        if board.sql(f"SELECT 1 FROM {table} WHERE {holds}"):
            found.add(table)
    return found


def redact(board, kind, **fields):
    return board.operator.post(f"/v1/ledger/{board.journal(kind)[-1].seq}/redact", **fields)


def verified(board):
    board.operator.get("/v1/ledger/checkpoint")
    with closing(sqlite3.connect(board.database)) as database:
        outcome = verify(DatabaseSource(database), "deep")
    assert outcome.problem is None
    return outcome


@pytest.mark.parametrize("kind", LEAKS)
@pytest.mark.parametrize("is_sealed", [False, True])
def test_redaction_leaves_the_text_nowhere_and_it_all_still_verifies(file_board, kind, is_sealed):
    LEAKS[kind](Keyed(file_board, file_board.member("ada").key))
    if is_sealed:
        verified(file_board)
    assert places(file_board)
    redact(file_board, kind, reason="It was a secret.")
    assert places(file_board) == set()
    assert verified(file_board).redacted >= 1
    file_board.close()
    assert not any(WORD.encode() in path.read_bytes() for path in Path().glob("board.db*"))


def test_deleting_an_entry_erases_it_and_its_replies(board, ada):
    ada = Keyed(board, ada.key)
    entry = ada.remember(TEXT, code_block={"content": WORD}, topic=WORD)
    ada.call("PATCH", f"/v1/entries/{entry}", text=f"Still {WORD}")
    ada.post(f"/v1/entries/{entry}/replies", text=TEXT)
    ada.call("DELETE", f"/v1/entries/{entry}")
    assert places(board) == set()
    assert len(board.journal("ledger.redacted")[0].body["entries"]) == 3


def test_second_redaction_reaches_what_the_first_one_kept(board, ada):
    ada.do("claim", task := ada.add(TEXT))
    ada.do("deliver", task, content="Done", notes="Another secret")
    first = redact(board, "task.delivered", only="body")
    assert "journal" in places(board)
    assert first["seq"] in redact(board, "task.created")["entries"]
    assert places(board) == set()
    assert len(redact(board, "task.delivered", only="artifacts")["artifacts"]) == 1
    for kind in "task.delivered", "ledger.redacted":
        with refused("CONFLICT"):
            redact(board, kind)


def test_redacting_an_old_title_leaves_the_new_one_and_a_replay_gives_the_blank(file_board):
    ada, headers = file_board.member("ada"), {"Idempotency-Key": "k"}
    ada.edit(ada.add(TEXT, headers=headers), title="Harmless")
    redact(file_board, "task.created")
    assert ada.task(1)["title"] == "Harmless"
    assert ada.post("/v1/tasks", headers=headers)["title"] == "[redacted]"
    assert verified(file_board).redacted == 1


def test_notes_that_two_verdicts_share_leave_both_deliveries(file_board):
    ada = file_board.member("ada")
    task = ada.add(external_id="a-1", project="app")
    for _ in range(2):
        ada.work(task)
        ada.do("reject", task, notes=TEXT)
    done = redact(file_board, "task.rejected")
    assert (done["fields"], done["also_see"]) == (
        ["notes"],
        [file_board.journal("task.created")[0].seq],
    )
    assert places(file_board) == set()
    redact(file_board, "task.created")
    assert ada.task(task)["external_id"] == "a-1"  # Or the next import would bring it back.
    verified(file_board)


def test_whatever_shows_a_result_says_that_it_was_redacted_and_shows_the_rest(file_board):
    ada = file_board.member("ada")
    run = ada.post("/v1/runs", request="Keep a secret")
    ada.do("claim", 1)
    ada.post(f"/v1/plans/{run['id']}/expand", tasks=[step("only")])
    ada.work(2, content=TEXT)
    delivered = file_board.journal("task.delivered")[-1]
    file_board.operator.post(f"/v1/ledger/{delivered.seq}/redact")

    shown = tally("task", "show", 2, "--db", file_board.database, "--key", ada.key).out
    assert "It was redacted." in shown
    assert "Leases" in shown
    assert "(redacted)" in use(ada, "get_task", task="2")
    assert "(redacted)" in use(ada, "plan_room", plan="1")


def test_later_redaction_on_a_subject_keeps_the_earlier_reasons(file_board):
    ada = file_board.member("ada")
    ada.work(task := ada.add(), content=TEXT)
    ada.do("reject", task, notes=TEXT)
    ada.edit(task, body=TEXT)
    for kind in "task.delivered", "task.rejected", "task.edited":
        [row] = file_board.journal(kind)
        file_board.operator.post(f"/v1/ledger/{row.seq}/redact", reason=kind)
    last = file_board.journal("ledger.redacted")[-1].body
    assert last["reason"] == "task.edited"
    assert last["earlier_reasons"] == ["task.delivered", "task.rejected"]
