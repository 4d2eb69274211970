"""Reading files of notes, and those that they mention. Each note is checked before any is sent."""

from collections import defaultdict
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from os.path import expanduser, isfile, realpath, relpath
from pathlib import Path

from tallyboard.board.memory.writing import NewEntry
from tallyboard.client.git import locate
from tallyboard.core.errors import TallyError
from tallyboard.core.kernel.validation import validate
from tallyboard.core.wording import some_of
from tallyboard.fleet.backlogs.backlog import malformed
from tallyboard.tools.importers.notes.found import Found, LeftOut, Mention, Note, Read
from tallyboard.tools.importers.notes.lines import from_json_lines
from tallyboard.tools.importers.notes.markdown import from_markdown

JSON_ENDINGS = (".jsonl", ".ndjson", ".json")
TEXT_ENDINGS = (".md", ".markdown", ".mdc", ".mdx", ".txt", ".rst")
FOR_THEIR_FOLDER = ("AGENTS", "CLAUDE", "GEMINI")
DEEPEST = 10
LINES_NAMED = 10


def checked(found: Read) -> Note:
    try:
        validate(NewEntry, found.note)
    except TallyError as error:
        raise malformed(found.line, error.message) from None
    return found.note


@dataclass
class Reader:
    text_of: Callable[[Path], str]
    notes: list[Note] = field(default_factory=list)
    left_out: dict[tuple[Path, str], list[int]] = field(default_factory=lambda: defaultdict(list))
    _seen: set[Path] = field(default_factory=set)

    def read(self, path: Path) -> None:
        folder = path.parent.resolve()
        self._read(path, locate(".", folder)[1] or folder, (), 0)

    def report(self) -> Iterator[str]:
        for (path, what), lines in self.left_out.items():
            where = f"line{'s' * (len(lines) > 1)} {some_of(lines, LINES_NAMED)}"
            yield f"{path}, {where}: left out {what}."

    def _read(self, path: Path, root: Path, above: tuple[str, ...], depth: int) -> None:
        if path.resolve() in self._seen:
            return
        self._seen.add(path.resolve())
        mentions = []
        try:
            for found in self._parse(path, above):
                if isinstance(found, Mention):
                    mentions.append(found)
                elif isinstance(found, LeftOut):
                    self.left_out[path, found.what].append(found.line)
                else:
                    self.notes.append(checked(found))
        except TallyError as error:
            raise TallyError(error.code, f"{path}: {error.message}") from None
        for mention in mentions:
            named = Path(realpath(path.resolve().parent / expanduser(mention.path)))  # noqa: PTH111
            if not (why := _why_not(named, root, depth)):
                self._read(Path(relpath(named)), root, mention.headings, depth + 1)
            elif mention.is_alone or isfile(named):  # noqa: PTH113
                self.left_out[path, f"@{mention.path}, which {why}"].append(mention.line)

    def _parse(self, path: Path, above: tuple[str, ...]) -> Iterator[Found]:
        text, ending = self.text_of(path), path.suffix.lower()
        if ending in JSON_ENDINGS or (text.lstrip()[:1] == "{" and ending not in (".md", ".mdc")):
            yield from from_json_lines(text)
            return
        folder, root = locate(".", path.parent.resolve())
        is_for_its_folder = (
            root and path.name.split(".")[0] in FOR_THEIR_FOLDER and folder[0] != "."
        )
        for found in from_markdown(text, above):
            if isinstance(found, Read):
                if is_for_its_folder:
                    found.note.setdefault("scopes", [folder])
                found.note["source_ref"] = path.name[:500]
            yield found


def _why_not(named: Path, root: Path, depth: int) -> str | None:
    if not named.is_relative_to(root) or ".git" in named.relative_to(root).parts:
        return "is outside the repository"
    if not isfile(named):  # noqa: PTH113
        return "is no file"
    if "." in named.name and named.suffix.lower() not in TEXT_ENDINGS:
        return "is not Markdown or plain text"
    return f"is more than {DEEPEST} files deep" if depth == DEEPEST else None
