from contextlib import closing

import pytest

from tallyboard.core.errors import TallyError
from tallyboard.core.store import schema
from tallyboard.core.store.driver import StatementFailed
from tallyboard.core.store.store import Store, open_driver
from tests.support import racing
from tests.support.boards import InProcessBoard, refused

CODE = schema.code_version()


def future(oldest_code, script="CREATE TABLE later (value);\n"):
    return [*schema.migrations(), schema.Migration(CODE + 1, "later", oldest_code, script)]


def test_migrations_are_numbered_without_gaps():
    assert [each.version for each in schema.migrations()] == list(range(1, CODE + 1))


def test_processes_that_start_together_apply_each_migration_once(database):
    applied = racing.at_once(racing.migrate, [(database,)] * 8)
    assert sorted(version for each in applied for version in each) == list(range(1, CODE + 1))


def test_running_code_survives_a_migration_that_suits_it(board, ada):
    schema.migrate(board.store, future(oldest_code=CODE))
    assert ada.add()
    assert schema.migrate(board.store) == []


@pytest.mark.parametrize("script", ["SELECT 1;\n", "DROP TABLE op;\n"])
def test_older_code_than_a_migration_suits_is_refused(database, script):
    with closing(InProcessBoard(database)) as board:
        schema.migrate(board.store, future(CODE + 1, script))
        for call in board.operator.add, board.operator.ids:
            with refused("UNAVAILABLE", "upgrade Tallyboard"):
                call()
        with pytest.raises(TallyError, match="upgrade Tallyboard"):
            schema.migrate(board.store)


def test_failed_migration_leaves_no_trace(database):
    with closing(Store(open_driver(database))) as store:
        with pytest.raises(StatementFailed):
            schema.migrate(store, future(CODE, "CREATE TABLE later (a);\nDROP TABLE missing;\n"))
        assert schema.state(store)[0] == CODE
        assert [each.name for each in schema.migrate(store, future(CODE))] == ["later"]


def test_schema_itself_refuses_a_second_live_lease(board, ada):
    ada.do("claim", ada.add())
    with pytest.raises(StatementFailed, match="UNIQUE"):
        board.sql("""
            INSERT INTO lease (task, fence, state, agent, by_guest, ttl_seconds, claimed_at,
                expires_at)
            VALUES (1, 2, 'live', 'ada', 0, 1, 1, 2)
        """)
