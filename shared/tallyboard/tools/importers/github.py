"""Reading the array that `gh issue list --state all --json …` prints."""

import json
import re
from collections.abc import Iterator
from typing import Annotated, Any

from pydantic import BeforeValidator, Field

from tallyboard.tools.importers.backlog import (
    Backlog,
    Filled,
    Issue,
    Record,
    Seconds,
    Text,
    malformed,
    markdown_lines,
    parse,
    why,
)

HAVE_FIELDS = ("number", "title", "body", "labels", "createdAt", "closedAt", "blockedBy", "parent")
NOT_DONE = ("NOT_PLANNED", "DUPLICATE")

_BETWEEN = re.compile(r"[\s,]*")
_PRIORITY = re.compile(r"(?:priority\W*p?|p)([0-4])\b.*", re.IGNORECASE)
_CRITERION_TITLE = re.compile(
    r"[#*\s]*(?:acceptance(?: criteri(?:a|on))?|done when)(?:[*\s]*$|\**:\**(.*))", re.IGNORECASE
)
_SECTION_TITLE = re.compile(r"#+ .*|\*\*[^*]+\*\*:?\s*")


def _criterion(body: str) -> str:
    """The section with that title, less a template's comments."""
    found: list[str] | None = None
    for line, fenced in markdown_lines(re.sub(r"<!--.*?(-->|\Z)", "", body, flags=re.DOTALL)):
        if found is None:
            if not fenced and (title := _CRITERION_TITLE.match(line)):
                found = [title[1] or ""]
        elif not fenced and _SECTION_TITLE.fullmatch(line):
            break
        else:
            found.append(line)
    return "\n".join(found or []).strip()


def _nodes(value: Any) -> Any:
    return value.get("nodes") or [] if isinstance(value, dict) else value


def _named(label: Any) -> Any:
    return label.get("name") if isinstance(label, dict) else label


class Link(Record):
    number: int
    url: str = ""

    def repo(self) -> str | None:
        return self.url.rpartition("/issues/")[0] or None


class Assignee(Record):
    login: Text = ""


class GithubIssue(Link):
    title: Filled
    body: str = ""
    state: Text = ""
    state_reason: Text = Field("", alias="stateReason")
    labels: list[Annotated[Text, BeforeValidator(_named)]] = Field(default_factory=list)
    assignees: list[Assignee] = Field(default_factory=list)
    blocked_by: Annotated[list[Link], BeforeValidator(_nodes)] = Field(
        default_factory=list, alias="blockedBy"
    )
    parent: Link | None = None
    created_at: Seconds = Field(None, alias="createdAt")
    closed_at: Seconds = Field(None, alias="closedAt")

    def id_of(self, other: Link) -> str:
        """Numbers repeat across repositories, so an issue of another goes by its URL."""
        elsewhere = other.repo() and self.repo() and other.repo() != self.repo()
        return other.url if elsewhere else str(other.number)


def read(text: str) -> Backlog:
    backlog = Backlog()
    for line, record in _elements(text):
        issue = _issue(parse(GithubIssue, record, line), record, line)
        if "state" not in record and not backlog.issues:
            backlog.skip(line, "every issue's state, as `state` was not exported: all arrive open")
        if not (first := backlog.issues.get(issue.id)):
            backlog.issues[issue.id] = issue
        elif first.source == record:
            backlog.skip(line, f"issue {issue.id} again")
        else:
            raise malformed(
                line, f"there are two issues {issue.id}. Import one repository at a time"
            )
    return backlog


def _elements(text: str) -> Iterator[tuple[int, Any]]:
    """Each element of the array, with the line that it starts on."""
    try:
        whole = json.loads(text)
    except (ValueError, RecursionError) as problem:
        line = getattr(problem, "lineno", 1)
        raise malformed(line, f"the file must be one JSON array: {why(problem)}") from None
    if not isinstance(whole, list):
        raise malformed(1, "the file must be one JSON array, as `gh issue list --json` prints")
    decoder, line, counted, end = json.JSONDecoder(), 1, 0, text.index("[") + 1
    for record in whole:
        between = _BETWEEN.match(text, end)
        start = between.end() if between else end
        line, counted = line + text.count("\n", counted, start), start
        yield line, record
        end = decoder.raw_decode(text, start)[1]


def _issue(issue: GithubIssue, record: dict[str, Any], line: int) -> Issue:
    closed = issue.state.upper() == "CLOSED"
    dropped = issue.state_reason.upper() in NOT_DONE
    priorities = [int(match[1]) for match in map(_PRIORITY.fullmatch, issue.labels) if match]
    return Issue(
        line=line,
        id=str(issue.number),
        title=issue.title,
        state="open" if not closed else "dropped" if dropped else "done",
        source=record,
        extras={name: value for name, value in record.items() if name not in HAVE_FIELDS},
        body=issue.body,
        acceptance=_criterion(issue.body),
        repo=issue.repo(),
        priority=min(priorities, default=2),
        labels=issue.labels,
        epic="epic" in map(str.lower, issue.labels),
        assignee=issue.assignees[0].login if len(issue.assignees) == 1 else None,
        created_at=issue.created_at,
        closed_at=issue.closed_at,
        depends_on=list(map(issue.id_of, issue.blocked_by)),
        parents=[issue.id_of(issue.parent)] if issue.parent else [],
    )
