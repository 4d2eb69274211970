"""The context of some files: what the team knows of them, and who else is in them."""

from typing import Annotated, Any

from pydantic import Field

from tallyboard.board.briefing.brief import CLAIM_LINE, ENTRY_LINE
from tallyboard.board.briefing.budget import Briefing, MaxTokens, Section, fit
from tallyboard.board.claims.claims import LIVE
from tallyboard.board.claims.scopes import RelativeScope
from tallyboard.board.memory.conflicts import CONFLICTS, IS_OPEN
from tallyboard.board.memory.ranking import ranking
from tallyboard.board.memory.scoped import SCOPED, WRITTEN, bind_files, origins, touches
from tallyboard.board.projects.keys import PROJECT_KEY
from tallyboard.core.kernel.batches import Answer, ReadBatch, json_array, json_object
from tallyboard.core.kernel.fields import Description, Key, Request
from tallyboard.core.kernel.identity import Role
from tallyboard.core.kernel.operation import operation

MAX_READ = 500
MAX_FOR_INTENT = 3


class GetContext(Request):
    files: Annotated[list[RelativeScope], Field(min_length=1, max_length=50)]
    """Paths from the repository's root."""
    intent: Description | None = None
    """What you mean to do. It puts the entries in order, and adds a few that name no file."""
    project: Key | None = None
    max_tokens: MaxTokens = 600
    origins: bool = False
    """Add when each listed entry was written. That is for a program, and is beyond `max_tokens`."""


def _within(alias: str) -> str:
    return f"(:project IS NULL OR coalesce({alias}.project = {PROJECT_KEY}, true))"


OPEN_CONFLICTS = json_array(
    "json_array(c.number, c.older, c.newer)",
    f"{CONFLICTS} WHERE {IS_OPEN} AND (c.older = e.number OR c.newer = e.number)",
)


@operation("POST /v1/context", role=Role.MEMBER)
def get_context(batch: ReadBatch, request: GetContext) -> Answer[Briefing]:
    """Before you edit files: their entries, others' claims and open conflicts, in `max_tokens`."""
    files = bind_files(batch, request.files)
    batch.bind(project=request.project)
    entry = json_object(
        "e",
        "number type",
        line=ENTRY_LINE,
        conflicts=OPEN_CONFLICTS,
        path="found.path",
        written=WRITTEN,
    )
    active = (
        f"CROSS JOIN entry e ON e.number = found.entry WHERE e.status = 'active' AND {_within('e')}"
    )
    related = "SELECT 0 AS number, 0 AS score WHERE false"
    if request.intent:
        related, _ = ranking(batch, request.intent, f"s.status = 'active' AND {_within('s')}", 20)
    sql = json_object(
        scoped=json_array(
            entry, f"FROM ({SCOPED}) found {active} ORDER BY e.number DESC LIMIT {MAX_READ}"
        ),
        related=json_array(
            entry,
            f"""FROM (SELECT number AS entry, NULL AS path, score FROM ({related})) found {active}
            ORDER BY score DESC""",
        ),
        claims=json_array(
            f"json_array(c.scope, c.scope_type, {CLAIM_LINE})",
            f"""{LIVE} AND c.agent != @agent AND {_within("c")}
            ORDER BY c.exclusive DESC, c.number DESC""",
        ),
    )
    return Answer(Briefing, sql, lambda found: _brief(found, files, request))


def _brief(found: dict[str, Any], files: list[str], request: GetContext) -> Briefing:
    places = {each["number"]: place for place, each in enumerate(found["related"])}

    def order(entry: dict[str, Any]) -> tuple[object, ...]:
        is_exact, is_warning = entry["path"] in files, entry["type"] == "warning"
        return not is_exact, places.get(entry["number"], len(places)), not is_warning

    scoped = sorted((each for each in found["scoped"] if touches(files, each["path"])), key=order)
    entries = {each["number"]: each for each in scoped}
    related = [each for each in found["related"] if each["number"] not in entries][:MAX_FOR_INTENT]
    pairs = {tuple(pair) for each in (*entries.values(), *related) for pair in each["conflicts"]}
    sections = [
        Section("Claims", [line for *scope, line in found["claims"] if touches(files, *scope)]),
        Section(
            "Open conflicts", ["#{1} and #{2} (conflict {0})".format(*x) for x in sorted(pairs)]
        ),
        Section("Entries", [each["line"] for each in entries.values()]),
        Section("Related entries", [each["line"] for each in related]),
    ]
    is_empty = not any(section.lines for section in sections)
    fitted = fit("Nothing is known of these files." * is_empty, sections, request.max_tokens)
    known = origins(scoped).values() if request.origins else []
    shown = [each for each in known if f"\n- #{each.number} " in fitted.text]
    return fitted.model_copy(update={"empty": is_empty, "origins": shown})
