import re
import sqlite3
from contextlib import closing

from tallyboard.core.store.schema import migrations
from tests.support.schema import NOTICE, PATH, current, readable


def objects(db):
    """Everything in a database's schema, apart from comments and layout."""
    return {
        (kind, name, table): re.findall(r"'[^']*'|\w+|\S", re.sub(r"--.*", "", text or ""))
        for kind, name, table, text in db.execute(
            "SELECT type, name, tbl_name, sql FROM sqlite_master"
        )
    }


def test_schema_file_is_current():
    assert PATH.read_text("utf-8") == current(), "Run `make docs`."


def test_schema_file_builds_what_the_migrations_build(file_board):
    with (
        closing(sqlite3.connect(":memory:")) as built,
        closing(sqlite3.connect(file_board.database)) as migrated,
    ):
        built.executescript(PATH.read_text("utf-8"))
        assert objects(built) == objects(migrated)
        assert ("table", "task", "task") in objects(built)


def test_schema_file_has_no_alteration_and_no_shadow_table():
    assert any("ALTER TABLE" in each.script for each in migrations())
    assert not re.search(r"ALTER TABLE|document_data|^, ", PATH.read_text("utf-8"), re.MULTILINE)


FIRST = """\
-- oldest code: 1

-- Pets.
CREATE TABLE pet (
    name TEXT DEFAULT 'a, (b',
    legs INTEGER,  -- Or fins.
    -- No twins.
    UNIQUE (name, legs)
) STRICT;
CREATE TABLE draft (
    name TEXT  -- In full.
);
-- Soon gone.
CREATE INDEX pet_by_legs ON pet (legs);
"""
SECOND = """\
DROP INDEX pet_by_legs;
CREATE TRIGGER fed AFTER INSERT ON pet BEGIN SELECT 1; END;
-- In years.
ALTER TABLE pet ADD COLUMN age INTEGER CHECK (age IN (1, 2));
ALTER TABLE pet ADD COLUMN home TEXT;  -- A town.
-- For birthdays.
CREATE INDEX pet_by_age ON pet (age);
ALTER TABLE draft ADD COLUMN town TEXT;
ALTER TABLE draft RENAME TO keeper;
"""
TOGETHER = """\
-- Pets.
CREATE TABLE pet (
    name TEXT DEFAULT 'a, (b',
    legs INTEGER,  -- Or fins.
    -- In years.
    age INTEGER CHECK (age IN (1, 2)),
    home TEXT,  -- A town.
    -- No twins.
    UNIQUE (name, legs)
) STRICT;
-- For birthdays.
CREATE INDEX pet_by_age ON pet (age);

CREATE TRIGGER fed AFTER INSERT ON pet BEGIN SELECT 1; END;

CREATE TABLE "keeper" (
    name TEXT,  -- In full.
    town TEXT
);
"""


def test_later_changes_join_their_table_with_their_comments():
    text = readable([FIRST, SECOND])
    assert text.startswith(NOTICE)
    assert text[text.index("-- Pets.") :] == TOGETHER
