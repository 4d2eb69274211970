"""Changing files that belong to the user. Nothing is written until every change is worked out."""

import copy
import difflib
import json
import re
import shutil
import tomllib
from collections.abc import Callable, Iterator, MutableMapping
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

import tomlkit

from tallyboard.core.errors import TallyError

Table = MutableMapping[str, Any]


class Edits:
    def __init__(self) -> None:
        self._before: dict[Path, str] = {}
        self._after: dict[Path, str] = {}
        self.executable: set[Path] = set()

    def text(self, path: Path) -> str:
        """The file as it will be. An empty one counts as absent."""
        path = path.resolve()  # A link stays a link.
        if path not in self._after:
            with _refusing(path):
                found = path.read_bytes().decode("utf-8-sig") if path.exists() else ""
            self._before[path] = self._after[path] = found
        return self._after[path]

    def set_text(self, path: Path, text: str) -> None:
        self.text(path)
        self._after[path.resolve()] = text

    def change_table(self, path: Path, change: Callable[[Table], None]) -> None:
        """Change a JSON or TOML file in place."""
        text, is_toml = self.text(path), path.suffix == ".toml"
        with _refusing(path):
            table = tomlkit.parse(text) if is_toml else json.loads(text.strip() or "{}")
            before = copy.deepcopy(table)
            change(table)
        if table == before:
            return
        if is_toml:
            written = tomlkit.dumps(table)
            with _refusing(path):
                # A table that is put among dotted keys takes in those that follow it.
                if tomllib.loads(written) != table.unwrap():
                    raise ValueError("its `mcp_servers` must be [tables], not dotted keys")
            self.set_text(path, written.rstrip() + "\n")
        else:
            written = json.dumps(table, indent=2, ensure_ascii=False)
            self.set_text(path, f"{written}\n" if table else "")

    def set_section(self, path: Path, comment: str, body: str | None, at_top: bool = False) -> None:
        """Add, replace or remove our marked section. `comment` formats a marker's line."""
        start, end = comment.format("tallyboard: start"), comment.format("tallyboard: end")
        text = self.text(path)
        section = f"{start}\n{body.strip()}\n{end}\n" if body else ""
        found = re.search(rf"{re.escape(start)}.*?{re.escape(end)}(\r?\n)?", text, re.DOTALL)
        if found:
            before, after = text[: found.start()], text[found.end() :]
            text = (before if section or after else before.removesuffix("\n")) + section + after
        elif start in text or end in text:
            raise TallyError("CONFLICT", f"{path} has only one of our two markers. Remove it.")
        elif section and at_top:
            first, _, rest = text.partition("\n")
            text = f"{first}\n{section}{rest}" if first.startswith("#!") else section + text
        elif section:
            text += "\n" * bool(text) + section
        self.set_text(path, text)

    def changed(self) -> list[Path]:
        return [path for path, text in self._after.items() if text != self._before[path]]

    def leave(self, path: Path) -> None:
        self._after[path] = self._before[path]

    def outline(self, path: Path) -> str:
        """The lines that change, and no others: their neighbours can be someone's keys."""
        sides = (each[path].splitlines() for each in (self._before, self._after))
        before, after = ([line.strip().rstrip(",") for line in side] for side in sides)
        differing = list(difflib.unified_diff(before, after, n=0, lineterm=""))[2:]
        return "\n".join(f"  {line[0]} {line[1:]}" for line in differing if line[0] != "@")

    def apply(self) -> None:
        for path in self.changed():
            if not self._after[path].strip():
                path.unlink(missing_ok=True)
                with suppress(OSError):
                    path.parent.rmdir()
                continue
            path.parent.mkdir(parents=True, exist_ok=True)
            draft = path.with_name(f".{path.name}.tallyboard")
            draft.touch()
            if path.exists():
                shutil.copymode(path, draft)
            if path in self.executable:
                draft.chmod(draft.stat().st_mode | 0o100)
            draft.write_bytes(self._after[path].encode(errors="backslashreplace"))
            draft.replace(path)


@contextmanager
def _refusing(path: Path) -> Iterator[None]:
    try:
        yield
    except (ValueError, RecursionError) as problem:
        reason = f"{problem}" + ". JSON may not have comments" * isinstance(
            problem, json.JSONDecodeError
        )
    except (TypeError, AttributeError):
        reason = "a value in it is not of the kind that its program documents"
    else:
        return
    raise TallyError("INVALID_BODY", f"Nothing was changed. Cannot merge into {path}: {reason}.")
