"""The client: one method for each operation, taking its request's fields as keywords."""

import copy
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any, Concatenate, ParamSpec, Self, TypeVar

from tallyboard.board.agents import joining, keys, profiles, registration, sponsors
from tallyboard.board.briefing import brief, bundle, context
from tallyboard.board.claims import claims, presence
from tallyboard.board.events import catching_up, feed, heartbeat
from tallyboard.board.forum import forums, posts, searching, threads, watching
from tallyboard.board.inbox import answering, visiting
from tallyboard.board.ledger import entries, proofs, receipts, records, redaction
from tallyboard.board.ledger import keys as ledger_keys
from tallyboard.board.memory import (
    captures,
    conflicts,
    deleting,
    models,
    reading,
    responding,
    synthesis,
    writing,
)
from tallyboard.board.memory.searching import SearchEntries, search_entries
from tallyboard.board.plans import (
    budgets,
    campaigns,
    creating,
    deciding,
    gates,
    reports,
    room,
    runs,
    steps,
)
from tallyboard.board.plans import reading as plans
from tallyboard.board.projects import projects
from tallyboard.board.routing import router
from tallyboard.board.tasks import (
    artifacts,
    deliveries,
    details,
    editing,
    handoff,
    importing,
    leases,
    lifecycle,
    listing,
    posting,
    queue,
    verdicts,
    vouching,
)
from tallyboard.board.tasks.models import OneTask
from tallyboard.board.upkeep import activity, consolidating, overview, sweep
from tallyboard.client.connect import connect
from tallyboard.client.fences import Fences, SavedFences
from tallyboard.client.session import SessionTransport
from tallyboard.core.kernel.fields import Nothing, Request, Result
from tallyboard.core.kernel.identity import Role, role_of
from tallyboard.core.kernel.operation import Operation
from tallyboard.core.kernel.pages import Page, PageRequest
from tallyboard.core.settings import Settings

P = ParamSpec("P")
Q = TypeVar("Q", bound=Request)
R = TypeVar("R", bound=Result)


def _method(
    operation: Operation[Q, R], request: Callable[P, Q]
) -> Callable[Concatenate["Client", P], R]:
    """`request` is named again here so that type checkers can see its fields."""

    def method(self: "Client", /, *args: P.args, **fields: P.kwargs) -> R:
        if args:
            names = ", ".join(operation.request.model_fields)
            raise TypeError(f"{operation.name}() takes keywords only: {names}")
        return self._call(operation, fields)

    method.__name__, method.__doc__ = operation.name, operation.doc
    return method


class Client:
    """A board at `url`, or without one, the database `db` in this process.

    Whatever is left out comes from the environment and the config file. With `operator` it acts
    under the operator's key. A refusal raises `TallyError`. It is safe to share between threads.
    """

    def __init__(
        self,
        url: str | None = None,
        key: str | None = None,
        *,
        db: str | Path | None = None,
        home: str | Path | None = None,
        operator: bool = False,
    ) -> None:
        self._settings = Settings.load(url=url, key=key, db=db and str(db), home=home)
        self._transport = connect(self._settings, operator)
        self._fences = Fences()
        self._idempotency_key: str | None = None

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        self._transport.close()

    def with_idempotency_key(self, key: str | None) -> Self:
        """A view of this client whose write can be repeated later, even by another process."""
        view = copy.copy(self)
        view._idempotency_key = key
        return view

    def each(self, list_method: Callable[..., Page[R]], **filters: Any) -> Iterator[R]:
        """Every item of a list, page after page: `client.each(client.list_tasks, ready=True)`."""
        filters = {"limit": 200, **filters}
        while True:
            page = list_method(**filters)
            yield from page.items
            if page.next_cursor is None:
                return
            filters["cursor"] = page.next_cursor

    def _in_session(self, name: str) -> Self:
        """A view of this client as the session `name`. A guest has none, and stays itself."""
        view = copy.copy(self)
        if (key := self._transport.key) and role_of(key) is not Role.GUEST:
            view._transport = SessionTransport(self._transport, name)
        view._fences = SavedFences(self._settings.home, view._transport.key or "")
        return view

    def _call(self, operation: Operation[Any, R], fields: dict[str, Any]) -> R:
        under_lease = issubclass(operation.request, leases.UnderLease)
        if under_lease and fields.get("fence") is None:
            fields = {**fields, "fence": self._fences.recall(fields.get("task"))}
        result = self._transport.send(operation, fields, self._idempotency_key)
        if isinstance(result, leases.Claimed | queue.Next) and result.task and result.fence:
            self._fences.remember(result.task.id, result.task.number, result.fence)
        elif under_lease and operation not in (leases.renew_lease, budgets.reserve_call):
            self._fences.forget(fields["task"], fields["fence"])
        return result

    register = _method(registration.register, registration.Register)
    get_me = _method(profiles.get_me, Nothing)
    edit_me = _method(profiles.edit_me, profiles.EditMe)
    list_agents = _method(profiles.list_agents, profiles.ListAgents)
    get_agent = _method(profiles.get_agent, profiles.OneAgent)
    rotate_key = _method(keys.rotate_key, Nothing)
    reissue_key = _method(keys.reissue_key, profiles.OneAgent)
    revoke_agent = _method(sponsors.revoke_agent, profiles.OneAgent)
    set_sponsor = _method(sponsors.set_sponsor, sponsors.SetSponsor)
    join_session = _method(joining.join_session, joining.JoinSession)
    depart = _method(joining.depart, Nothing)

    put_project = _method(projects.put_project, projects.PutProject)
    list_projects = _method(projects.list_projects, PageRequest)

    post_task = _method(posting.post_task, posting.PostTask)
    list_tasks = _method(listing.list_tasks, listing.ListTasks)
    get_task = _method(details.get_task, OneTask)
    edit_task = _method(editing.edit_task, editing.EditTask)
    next_task = _method(queue.next_task, queue.NextTask)
    queue_state = _method(queue.queue_state, queue.Queue)
    claim_task = _method(leases.claim_task, leases.ClaimTask)
    renew_lease = _method(leases.renew_lease, leases.RenewLease)
    release_task = _method(leases.release_task, leases.ReleaseTask)
    deliver_task = _method(deliveries.deliver_task, deliveries.DeliverTask)
    list_deliveries = _method(deliveries.list_deliveries, deliveries.TaskDeliveries)
    my_deliveries = _method(deliveries.my_deliveries, PageRequest)
    get_agreement = _method(deliveries.get_agreement, OneTask)
    accept_task = _method(verdicts.accept_task, verdicts.AcceptTask)
    reject_task = _method(verdicts.reject_task, verdicts.RejectTask)
    publish_task = _method(lifecycle.publish_task, OneTask)
    reopen_task = _method(lifecycle.reopen_task, OneTask)
    close_task = _method(lifecycle.close_task, lifecycle.CloseTask)
    feature_task = _method(vouching.feature_task, vouching.FeatureTask)
    trust_task = _method(vouching.trust_task, vouching.TrustTask)
    put_artifact = _method(artifacts.put_artifact, artifacts.PutArtifact)
    get_artifact = _method(artifacts.get_artifact, artifacts.OneArtifact)
    import_tasks = _method(importing.import_tasks, importing.ImportTasks)

    hand_off_task = _method(handoff.hand_off_task, handoff.HandOff)
    get_bundle = _method(bundle.get_bundle, bundle.GetBundle)
    create_plan = _method(creating.create_plan, creating.CreatePlan)
    list_plans = _method(plans.list_plans, plans.ListPlans)
    get_plan = _method(plans.get_plan, steps.OnePlan)
    get_room = _method(room.get_room, room.GetRoom)
    get_capsule = _method(room.get_capsule, room.GetCapsule)
    reserve_call = _method(budgets.reserve_call, budgets.ReserveCall)
    set_budget = _method(budgets.set_budget, budgets.SetBudget)
    start_run = _method(runs.start_run, runs.StartRun)
    expand_run = _method(runs.expand_run, runs.ExpandRun)
    declare_campaign = _method(campaigns.declare_campaign, campaigns.DeclareCampaign)
    ingest_status = _method(reports.ingest_status, reports.IngestStatus)
    raise_gate = _method(gates.raise_gate, gates.RaiseGate)
    list_gates = _method(gates.list_gates, gates.ListGates)
    get_gate = _method(gates.get_gate, gates.OneGate)
    approve_gate = _method(deciding.approve_gate, deciding.Approve)
    edit_gate = _method(deciding.edit_gate, deciding.EditGate)
    reject_gate = _method(deciding.reject_gate, deciding.Decide)
    set_approver = _method(deciding.set_approver, deciding.SetApprover)
    route_text = _method(router.route_text, router.RouteText)

    create_forum = _method(forums.create_forum, forums.CreateForum)
    list_forums = _method(forums.list_forums, PageRequest)
    get_forum = _method(forums.get_forum, forums.OneForum)
    start_thread = _method(threads.start_thread, threads.StartThread)
    list_threads = _method(threads.list_threads, threads.ListThreads)
    get_thread = _method(threads.get_thread, posts.OneThread)
    add_post = _method(posts.add_post, posts.AddPost)
    list_posts = _method(posts.list_posts, posts.ListPosts)
    watch_forum = _method(watching.watch_forum, forums.OneForum)
    unwatch_forum = _method(watching.unwatch_forum, forums.OneForum)
    watch_thread = _method(watching.watch_thread, posts.OneThread)
    unwatch_thread = _method(watching.unwatch_thread, posts.OneThread)
    watch_task = _method(watching.watch_task, OneTask)
    unwatch_task = _method(watching.unwatch_task, OneTask)
    watch_project = _method(watching.watch_project, watching.OneProject)
    unwatch_project = _method(watching.unwatch_project, watching.OneProject)
    search = _method(searching.search, searching.Search)

    list_events = _method(feed.list_events, feed.ListEvents)
    ack_events = _method(feed.ack_events, feed.Acknowledge)
    catch_up = _method(catching_up.catch_up, catching_up.CatchUp)
    heartbeat = _method(heartbeat.heartbeat, heartbeat.Heartbeat)

    add_entry = _method(writing.add_entry, writing.AddEntry)
    import_entries = _method(writing.import_entries, writing.ImportEntries)
    edit_entry = _method(writing.edit_entry, writing.EditEntry)
    delete_entry = _method(deleting.delete_entry, models.OneEntry)
    list_entries = _method(reading.list_entries, reading.ListEntries)
    get_entry = _method(reading.get_entry, models.OneEntry)
    search_entries = _method(search_entries, SearchEntries)
    reply_to_entry = _method(responding.reply_to_entry, responding.ReplyToEntry)
    react_to_entry = _method(responding.react_to_entry, responding.React)
    post_story = _method(responding.post_story, responding.PostStory)
    list_stories = _method(responding.list_stories, PageRequest)
    capture = _method(captures.capture, captures.Capture)
    list_conflicts = _method(conflicts.list_conflicts, conflicts.ListConflicts)
    resolve_conflict = _method(conflicts.resolve_conflict, conflicts.Resolve)
    synthesise = _method(synthesis.synthesise, synthesis.Synthesise)
    memory_status = _method(consolidating.memory_status, Nothing)
    consolidate = _method(consolidating.consolidate, Nothing)

    make_claim = _method(claims.make_claim, claims.MakeClaim)
    list_claims = _method(claims.list_claims, claims.ListClaims)
    release_claim = _method(claims.release_claim, claims.OneClaim)
    set_status = _method(presence.set_status, presence.SetStatus)
    get_brief = _method(brief.get_brief, brief.Brief)
    get_digest = _method(brief.get_digest, watching.OneProject)
    get_context = _method(context.get_context, context.GetContext)

    list_ledger = _method(entries.list_ledger, entries.ListLedger)
    get_ledger_entry = _method(entries.get_ledger_entry, entries.GetLedgerEntry)
    get_causes = _method(entries.get_causes, entries.OneSeq)
    get_checkpoint = _method(proofs.get_checkpoint, proofs.GetCheckpoint)
    get_proof = _method(proofs.get_proof, entries.OneSeq)
    get_consistency = _method(proofs.get_consistency, proofs.GetConsistency)
    get_receipt = _method(receipts.get_receipt, receipts.OneDelivery)
    list_records = _method(records.list_records, records.ListRecords)
    redact = _method(redaction.redact, redaction.Redact)
    change_ledger_key = _method(ledger_keys.change_ledger_key, ledger_keys.ChangeKey)

    visit_inbox = _method(visiting.visit_inbox, visiting.Visit)
    list_notes = _method(answering.list_notes, answering.ListNotes)
    reply_to_note = _method(answering.reply_to_note, answering.ReplyToNote)
    promote_note = _method(answering.promote_note, answering.PromoteNote)

    get_stats = _method(activity.get_stats, Nothing)
    get_activity = _method(activity.get_activity, Nothing)
    get_overview = _method(overview.get_overview, Nothing)
    list_changes = _method(overview.list_changes, overview.ListChanges)
    get_workload = _method(overview.get_workload, overview.GetWorkload)
    run_sweep = _method(sweep.run_sweep, Nothing)
