"""Making, listing and releasing claims."""

from functools import partial
from typing import Annotated, Any

from pydantic import Field

from tallyboard.board.claims.scopes import RelativeScope, ScopeType, overlap
from tallyboard.board.projects.keys import PROJECT_KEY, use_project
from tallyboard.core.errors import TallyError
from tallyboard.core.kernel.batches import (
    Answer,
    ReadBatch,
    WriteBatch,
    json_array,
    json_bool,
    json_object,
)
from tallyboard.core.kernel.board import StaleRead
from tallyboard.core.kernel.fields import AgentName, Key, Reference, Request, Result, to_json
from tallyboard.core.kernel.identity import Role, new_id
from tallyboard.core.kernel.operation import operation
from tallyboard.core.kernel.pages import Page, PageRequest
from tallyboard.core.store.guards import Guard, refuse

MAX_PER_PROJECT = 1000


class MakeClaim(Request):
    scope: RelativeScope
    """A path or a glob from the repository's root, a module, or the name of an area."""
    project: Key
    scope_type: ScopeType = "file"
    ttl_minutes: Annotated[int, Field(ge=1, le=10_080)] = 60
    exclusive: bool = False
    """Be refused if another agent's claim overlaps."""


class ListClaims(PageRequest):
    project: Key | None = None
    scope: RelativeScope | None = None
    """Only those that overlap this."""
    agent: AgentName | None = None
    exclusive: bool | None = None


class OneClaim(Request):
    claim: Reference
    """The claim's id or number."""


class Claim(Result):
    id: str
    number: int
    project: str
    agent: str
    scope: str
    scope_type: ScopeType
    exclusive: bool
    expires_at: int


class Overlap(Result):
    agent: str
    scope: str
    exclusive: bool
    expires_at: int


class Granted(Claim):
    conflicts: list[Overlap]


class ClaimPage(Page[Claim]):
    pass


class ClaimReleased(Result):
    ok: bool = True
    id: str


class Seen(Result):
    latest: int
    claims: list[Claim]


CLAIM = json_object(
    "c", "id number project agent scope scope_type expires_at", exclusive=json_bool("c.exclusive")
)
LIVE = "FROM claim c WHERE c.expires_at > @now"
IN_PROJECT = f"{LIVE} AND c.project = {PROJECT_KEY}"
THIS_CLAIM = "FROM claim c WHERE (c.id = :claim OR c.number = :claim)"
LAST_SUBJECT = "SELECT subject FROM journal ORDER BY seq DESC LIMIT 1"

NOTHING_NEW = Guard(
    f"NOT EXISTS (SELECT 1 {IN_PROJECT} AND c.number > :latest AND c.agent != @agent)",
    lambda *_: StaleRead(),
)
_OVERLAPPING = f"{IN_PROJECT} AND c.agent != @agent AND c.id IN (SELECT value FROM json_each(:ids))"
OVERLAPS = json_array(
    json_object("c", "agent scope expires_at", exclusive=json_bool("c.exclusive")), _OVERLAPPING
)
IS_ALONE = Guard(
    f"""NOT EXISTS (SELECT 1 {_OVERLAPPING})
    OR EXISTS (SELECT 1 {IN_PROJECT} AND c.agent = @agent AND c.scope = :scope AND c.exclusive)""",
    lambda _, found: TallyError(
        "CONFLICT",
        f"{found[0]['agent']} has claimed `{found[0]['scope']}`. Wait, or drop `exclusive`.",
        {"conflicts": found[:20]},
    ),
    detail=OVERLAPS,
)
HAS_ROOM = Guard(
    f"(SELECT count(*) {IN_PROJECT}) <= {MAX_PER_PROJECT}",
    refuse("TOO_MANY_OPEN", f"A project holds {MAX_PER_PROJECT} claims. Claim a folder or a glob."),
)
EXISTS = Guard(
    f"(SELECT c.expires_at {THIS_CLAIM}) > @now",
    refuse("NOT_FOUND", "There is no claim {claim}. It may have expired or been released."),
)
IS_THE_CALLERS = Guard(
    f"@agent IN ('operator', (SELECT c.agent {THIS_CLAIM}))",
    refuse("NOT_YOURS", "That claim is {detail}'s. Ask it, or wait for the claim to expire."),
    detail=f"(SELECT c.agent {THIS_CLAIM})",
)


def _see(project: str, batch: ReadBatch) -> Answer[Seen]:
    batch.bind(project=project)
    latest = "(SELECT coalesce(max(number), 0) FROM claim)"
    return Answer(Seen, json_object(latest=latest, claims=json_array(CLAIM, IN_PROJECT)))


def end_claims(batch: WriteBatch, which: str) -> None:
    """End the claims `c` that match `which`."""
    batch.record("claim.released", "c.id", "'{}'", f"{LIVE} AND {which}")
    batch.run(f"DELETE FROM claim AS c WHERE {which}")


@operation("POST /v1/claims", role=Role.MEMBER, status=201, for_attempts=True)
def make_claim(batch: WriteBatch, request: MakeClaim) -> Answer[Granted]:
    """Say that you are working on a scope, and learn who else is. Claiming it again renews it."""
    # SQL cannot compare two globs, so this reads first, and the write is guarded on that read.
    seen = batch.board.read(partial(_see, request.project))
    mine = request.scope, request.scope_type
    ids = [each.id for each in seen.claims if overlap(*mine, each.scope, each.scope_type)]
    batch.bind(**dict(request), claim=new_id("clm"), latest=seen.latest, ids=to_json(ids))
    batch.require(NOTHING_NEW, *([IS_ALONE] if request.exclusive else []))
    use_project(batch, request.project)
    same = f"c.project = {PROJECT_KEY} AND c.agent = @agent AND c.scope = :scope"
    renewed = batch.keep("renewed", f"(SELECT c.id {LIVE} AND {same})")
    # A renewal keeps its id but takes a new number, so that a racing claim reads again.
    batch.run(f"""
        REPLACE INTO claim (
            id, project, agent, scope, scope_type, exclusive, created_at, expires_at
        )
        VALUES (
            coalesce({renewed}, :claim), {PROJECT_KEY}, @agent,
            :scope, :scope_type, :exclusive, @now, @now + :ttl_minutes * 60
        )
    """)
    batch.require(HAS_ROOM)
    made = "FROM claim c WHERE c.number = (SELECT max(number) FROM claim)"
    batch.record("claim.made", "c.id", CLAIM, made)
    holders = f"json((SELECT json_group_array(DISTINCT c.agent) {_OVERLAPPING}))"
    notice = json_object(to=holders, about="'Also claimed: ' || :scope")
    overlapped = f"WHERE {renewed} IS NULL AND EXISTS (SELECT 1 {_OVERLAPPING})"
    batch.record("claim.overlapped", ":claim", notice, overlapped)
    return Answer(Granted, f"json_set((SELECT {CLAIM} {made}), '$.conflicts', {OVERLAPS})")


@operation("GET /v1/claims", role=Role.MEMBER)
def list_claims(batch: ReadBatch, request: ListClaims) -> Answer[ClaimPage]:
    """List the live claims, newest first. With `scope`, a page can be short and have a next."""
    examined = 2 * MAX_PER_PROJECT if request.scope else request.limit
    batch.bind(project=request.project, agent=request.agent, cursor=int(request.cursor or 0))
    batch.bind(exclusive=request.exclusive)
    source = f"""
        {IN_PROJECT if request.project else LIVE} AND c.agent = coalesce(:agent, c.agent)
            AND c.exclusive = coalesce(:exclusive, c.exclusive)
            AND (c.number < :cursor OR NOT :cursor)
        ORDER BY c.number DESC LIMIT {examined + 1}
    """

    def finish(claims: list[dict[str, Any]]) -> dict[str, Any]:
        scope = request.scope
        items: list[dict[str, Any]] = []
        for position, claim in enumerate(claims):
            if len(items) == request.limit or position == examined:
                return {"items": items, "next_cursor": str(claims[position - 1]["number"])}
            if not scope or overlap(scope, "file", claim["scope"], claim["scope_type"]):
                items.append(claim)
        return {"items": items, "next_cursor": None}

    return Answer(ClaimPage, json_array(CLAIM, source), finish)


@operation("DELETE /v1/claims/{claim}", role=Role.MEMBER, for_attempts=True)
def release_claim(batch: WriteBatch, request: OneClaim) -> Answer[ClaimReleased]:
    """Release your claim. The operator may release anyone's."""
    batch.bind(claim=request.claim)
    batch.require(EXISTS, IS_THE_CALLERS)
    end_claims(batch, "(c.id = :claim OR c.number = :claim)")
    return Answer(ClaimReleased, json_object(id=f"({LAST_SUBJECT})"))
