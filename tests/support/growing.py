"""Making a large board with SQL, where as many calls would take too long."""

from contextlib import closing

from tallyboard.core.kernel.board import Board
from tallyboard.core.store.batch import Batch
from tests.support.boards import settings_for


def execute(database, statements, **args):
    with closing(Board.open(settings_for(database, db_deadline_seconds=300))) as board:
        batch = Batch()
        batch.bind(**args)
        for statement in statements:
            batch.run(statement)
        board.store.execute(batch)


def copy_row(db, copies, table, where="true", each="true", **changes):
    """Copy the first row `where`, for `each` i from 1 to `copies`. `changes` are SQL in i."""
    columns = [name for [name] in db.execute("SELECT name FROM pragma_table_info(?)", [table])]
    db.execute(f"""
        INSERT INTO {table}
        WITH RECURSIVE n (i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n LIMIT {copies})
        SELECT {", ".join(changes.get(name, name) for name in columns)}
        FROM n, (SELECT * FROM {table} WHERE {where} LIMIT 1) WHERE {each}
    """)
