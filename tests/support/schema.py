"""Writes `schema.sql`, the schema as the migrations leave it: `python -m tests.support.schema`."""

import re
import sqlite3
from contextlib import closing
from dataclasses import dataclass, field
from pathlib import Path
from textwrap import dedent

from tallyboard.core.store import schema, sql

PATH = Path(schema.__file__).with_name("schema.sql")
NOTICE = """\
-- The schema as the migrations leave it, without the rows that they insert. It is only for reading.
-- Written by `make docs`. Add a migration instead of changing this file."""

TOKEN = re.compile(r"""--[^\n]*|'[^']*'|"[^"]*"|\s+|\w+|.""")
COMMENTS_ABOVE = re.compile(r"(?:\s*--[^\n]*\n)*")
ADDED_COLUMN = re.compile(r"\s*ALTER\s+TABLE\s+(\w+)\s+ADD\s+(?:COLUMN\s+)?(\w+)", re.IGNORECASE)
OBJECTS = """
    SELECT rowid, type, name, tbl_name, sql FROM sqlite_master
    WHERE sql IS NOT NULL AND name NOT GLOB 'sqlite_*'
        AND name NOT IN (SELECT name FROM pragma_table_list WHERE type = 'shadow')
    ORDER BY rowid
"""


@dataclass
class Definition:
    """A column or a table's constraint."""

    above: list[str] = field(default_factory=list)
    code: str = ""
    beside: str = ""


def readable(scripts):
    """Each table or view in the order of its making, followed by its indexes and triggers."""
    with closing(sqlite3.connect(":memory:", isolation_level=None)) as db:
        db.execute(dedent(schema.CREATE_MIGRATION_TABLE).strip())
        comments = _apply(db, scripts)
        objects = db.execute(OBJECTS).fetchall()
    sections = {name: [] for _, kind, name, _, _ in objects if kind in ("table", "view")}
    for row, kind, _, table, text in sorted(objects, key=lambda x: (x[1] == "trigger", x[0])):
        own = comments.get(row, {})
        if added := {column: each for column, each in own.items() if column}:
            text = _laid_out(text, added)
        above, beside = own.get(None, ([], ""))
        lines = [*[""] * (kind == "trigger"), *above, f"{text};  {beside}".rstrip()]
        sections[table] += lines
    return "\n\n".join([NOTICE, *map("\n".join, sections.values())]) + "\n"


def _apply(db, scripts):
    """Run the scripts, and return the comments that SQLite drops: those outside a statement.

    They are filed by the object's row in `sqlite_master`, which a rename keeps, and then by the
    name of an added column, or None for the object's own.
    """
    comments = {row: {} for row, *_ in db.execute(OBJECTS)}
    for script in scripts:
        for statement in sql.split(re.sub(r"\A-- oldest code: \d+\n", "", script)):
            above = COMMENTS_ABOVE.match(statement)[0]
            beside = re.search(r";[ ]*(--[^\n]*)?\s*\Z", statement)
            said = above.strip().splitlines(), (beside and beside[1]) or ""
            db.execute(statement)
            rows = {name: row for row, _, name, _, _ in db.execute(OBJECTS)}
            comments = {row: comments.get(row, {None: said}) for row in rows.values()}
            if added := ADDED_COLUMN.match(statement, len(above)):
                comments[rows[added[1]]][added[2]] = said
    return comments


def _laid_out(table, added):
    """One definition to a line. SQLite splices an added column onto the line of the last one."""
    head, definitions, tail = _definitions(table)
    last_original = None
    for each in definitions:
        if (name := each.code.split()[0]) not in added:
            last_original = each
            continue
        # The splice falls between the last column and the comment beside it.
        last_original.beside = last_original.beside or each.beside
        each.above, each.beside = added[name]
    lines = []
    for each in definitions:
        comma = "" if each is definitions[-1] else ","
        lines += [*each.above, f"{each.code.strip()}{comma}  {each.beside}"]
    return "\n".join([head, *(f"    {line}".rstrip() for line in lines), tail])


def _definitions(table):
    """The text up to the opening bracket, the definitions, and the text from the closing one."""
    start = table.index("(") + 1
    found, depth, starts_line = [Definition()], 0, True
    for match in TOKEN.finditer(table, start):
        token, current = match[0], found[-1]
        if depth == 0 and token == ")":
            return table[:start], found, table[match.start() :]
        if depth == 0 and token == ",":
            found.append(Definition())
        elif depth == 0 and token.startswith("--"):
            if starts_line or match.start() == start:
                current.above.append(token)
            else:
                owner = current if current.code.strip() or len(found) == 1 else found[-2]
                owner.beside = f"{owner.beside} {token}".strip()
        else:
            depth += (token == "(") - (token == ")")
            current.code += token
        starts_line = token.isspace() and "\n" in token
    raise ValueError(f"This table has no closing bracket: {table}")


def current():
    return readable(each.script for each in schema.migrations())


if __name__ == "__main__":
    PATH.write_text(current(), encoding="utf-8")
