"""Scoring search, context and brief on a set of queries, through the calls that agents make."""

import re
from collections import defaultdict
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager
from itertools import islice
from math import log2
from statistics import mean
from typing import Any

from pydantic import Field

from tallyboard.board.forum.query import STOP_WORDS
from tallyboard.client.client import Client
from tallyboard.core.kernel.fields import Result
from tallyboard.core.kernel.tokens import estimate_tokens
from tallyboard.fleet.backlogs.backlog import Record, json_lines, malformed, parse
from tallyboard.tools.importers.notes.found import Read
from tallyboard.tools.importers.notes.lines import from_json_lines
from tallyboard.tools.importers.notes.loading import load
from tallyboard.tools.importers.notes.reading import checked

DEPTH = 10
STARTER_ENTRIES = 30


class Query(Record):
    text: str = ""
    files: list[str] = Field(default_factory=list)
    brief: bool = False
    project: str | None = None
    group: str | None = None
    """Another name for `project`."""
    relevant: list[str] = Field(min_length=1)


class Score(Result):
    path: str
    queries: int
    ndcg_at_10: float
    recall: float
    tokens: int
    """An answer's mean size, estimated."""


def read_queries(text: str) -> list[Query]:
    queries = []
    for line, record in json_lines(text):
        queries.append(query := parse(Query, record, line))
        if not (query.text or query.files or query.brief):
            raise malformed(line, "a query needs `text`, `files` or `brief`")
    return queries


def load_corpus(
    client: Client,
    text: str,
    progress: Callable[[int], AbstractContextManager[Callable[[int], None]]],
) -> None:
    """Each note goes to the project that its `project` or `group` names."""
    found = [checked(each) for each in from_json_lines(text) if isinstance(each, Read)]
    by_project = defaultdict(list)
    for note in found:
        metadata = note.get("metadata", {})
        by_project[metadata.get("project") or metadata.get("group")].append(note)
    with progress(len(found)) as advance:
        for project, its_notes in by_project.items():
            load(client, its_notes, project, advance)


def score(client: Client, queries: list[Query]) -> list[Score]:
    names = {
        entry.number: {str(entry.number), entry.id, entry.source_ref}
        for entry in client.each(client.list_entries, status="all", limit=500)
    }
    marks = defaultdict(list)
    for query in queries:
        path, numbers, tokens = _ask(client, query)
        missing, gains = set(query.relevant), []
        ideal = sum(1 / log2(place + 2) for place in range(min(len(missing), DEPTH)))
        for place, number in enumerate(numbers):
            if missing & names.get(number, set()):
                missing -= names[number]
                gains.append((place < DEPTH) / log2(place + 2))
        marks[path].append(
            (sum(gains) / ideal, 1 - len(missing) / len(set(query.relevant)), tokens)
        )
    scores = []
    for path, rows in marks.items():
        ndcg, recall, tokens = map(mean, zip(*rows, strict=True))
        fields = {"ndcg_at_10": round(ndcg, 3), "recall": round(recall, 3), "tokens": round(tokens)}
        scores.append(Score(path=path, queries=len(rows), **fields))
    return scores


def _ask(client: Client, query: Query) -> tuple[str, list[int], int]:
    project = query.project or query.group
    if query.brief:
        path, answer = "brief", client.get_brief(project=project)
    elif query.files:
        intent = query.text or None
        path, answer = (
            "context",
            client.get_context(files=query.files, intent=intent, project=project),
        )
    else:
        found = client.search_entries(q=query.text, project=project, limit=DEPTH)
        numbers = [item.number for item in found.items]
        return f"search, {found.mode}", numbers, estimate_tokens(found.model_dump_json())
    listed = re.findall(r"^- (?:\S+ )?#(\d+) [a-z]+:", answer.text, re.MULTILINE)
    return path, list(map(int, listed)), estimate_tokens(answer.model_dump_json())


def starter(client: Client) -> Iterator[dict[str, Any]]:
    briefed = set()
    for entry in islice(client.each(client.list_entries), STARTER_ENTRIES):
        about = {"project": entry.project, "relevant": [entry.number]}
        words = [word for word in entry.summary.split() if word.lower() not in STOP_WORDS]
        yield {"text": " ".join(words[1:7] or words) or entry.summary, **about}
        if files := [path for path in entry.scopes if not path.startswith(("/", "..", "~"))]:
            yield {"files": files[:1], **about}
        if entry.project not in briefed:
            briefed.add(entry.project)
            yield {"brief": True, **about}
