import re

import pytest
from click.testing import CliRunner

from tallyboard.board.catalog import operations
from tallyboard.core.kernel.identity import Role
from tests.support.examples import EXAMPLES, Scene, send
from tests.support.sql import main
from tests.support.sql_layout import WIDTH, lay_out


def printed(*args, code=0):
    result = CliRunner().invoke(main, args, catch_exceptions=False)
    assert result.exit_code == code, result.output
    return result.output


def tokens(sql):
    return re.findall(r"'[^']*'|[:@]?\w+|[<>=!|-]+|\S", re.sub(r"(?m)^ *--.*", "", sql))


def test_statements_are_those_that_the_driver_gets(file_board):
    task, ada = file_board.operator.add(), file_board.member("ada")
    ada.do("claim", task)
    sent = "".join(f"{each.sql};" for each in file_board.driver.batches[-1])
    assert tokens(printed("claim_task")) == tokens(sent)


def test_each_guard_is_named_above_its_condition():
    text = printed("release_task")
    names = re.findall(r"-- Guard (\w+)", text)
    assert names[:2] == ["suits_this_code", "AUTHENTICATED"]
    assert "HOLDS_LEASE" in names
    sections = text.split("-- Guard ")[1:]
    assert [re.findall(r"'!GUARD(\d+)!'", x) for x in sections] == [
        [str(n)] for n in range(len(names))
    ]


def test_role_chooses_the_batch():
    assert "WITHIN_RATE" in printed("claim_task", "--role", "guest")
    assert "WITHIN_RATE" not in printed("claim_task", "--role", "member")


def test_operation_of_several_batches_prints_each():
    assert re.findall(r"-- Batch (.*)", printed("make_claim")) == ["1 of 2", "2 of 2"]


@pytest.mark.parametrize(
    ("args", "advice"),
    [(["claim_tsk"], "claim_task"), (["redact", "--role", "member"], "--role operator")],
)
def test_wrong_usage_names_its_cure(args, advice):
    assert advice in printed(*args, code=2)


def test_layout_changes_only_the_white_space_of_any_operation(file_board):
    for operation in operations():
        scene = Scene(file_board, max(Role.GUEST, operation.role))
        send(scene.caller, operation, EXAMPLES[operation.name](scene))
    for text in {each.sql for batch in file_board.driver.batches for each in batch}:
        assert tokens(lay_out(text)) == tokens(text)


def test_long_statement_is_cut_at_its_clauses_and_brackets():
    first, second = "a" * (WIDTH // 2), "b" * (WIDTH // 2)
    text = f"SELECT 'x FROM (y' FROM t WHERE id IN (SELECT id FROM u WHERE {first} AND {second})"
    assert lay_out(text).splitlines() == [
        "SELECT 'x FROM (y'",
        "FROM t",
        "WHERE id IN (",
        "    SELECT id",
        "    FROM u",
        f"    WHERE {first}",
        f"        AND {second}",
        ")",
    ]
