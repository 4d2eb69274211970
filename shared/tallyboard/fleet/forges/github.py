"""GitHub's REST API."""

import re
import time
from collections import deque
from collections.abc import Iterator
from contextlib import suppress
from typing import Any

import httpx

from tallyboard.fleet.backlogs.backlog import Record, Seconds
from tallyboard.fleet.forges.api import Api, ForgeDown, Refused
from tallyboard.fleet.forges.forge import Forge, Paced, R, records
from tallyboard.fleet.forges.records import (
    Account,
    CheckResult,
    Event,
    ForgeIssue,
    Label,
    LineComment,
    Outcome,
    Pull,
    Review,
    Status,
)

HEADERS = {"Accept": "application/vnd.github+json", "X-GitHub-Api-Version": "2022-11-28"}
WRITES = {60: (60, 40), 3600: (450, 300)}
"""In so many seconds: the most in all, and the most before those that can wait stop."""
OUTCOMES: dict[str, Outcome] = {
    "success": "passed",
    **dict.fromkeys(("neutral", "skipped"), "skipped"),
    **dict.fromkeys(("failure", "timed_out"), "failed"),
}
"""A run that was cancelled, or waits for someone, has said nothing of the change."""

EVENTS = {"labeled": "labelled", "reopened": "reopened", "closed": "closed"}

_TIME_OF_A_LINE = re.compile(r"^\ufeff?\d{4}-\S+Z ", re.MULTILINE)


class IssueEvent(Record):
    event: str = ""
    actor: Account = Account()
    created_at: Seconds = None
    label: Label = Label()


class ReviewComment(LineComment):
    original_line: int = 0


class CheckRun(Record):
    class Output(Record):
        title: str = ""
        summary: str = ""
        text: str = ""

    class App(Record):
        slug: str = ""

    id: int
    name: str
    conclusion: str = ""
    html_url: str = ""
    output: Output = Output()
    app: App = App()

    def result(self) -> CheckResult:
        said = self.html_url, self.output.title, self.output.summary, self.output.text
        job = self.id if self.app.slug == "github-actions" else None
        outcome = OUTCOMES.get(self.conclusion, "pending")
        return CheckResult(self.name, outcome, "\n".join(filter(None, said)), job)


class GitHub(Forge):
    # Newest first, an issue that changes during the listing pushes no other onto a page gone by.
    ISSUES = {"sort": "updated", "direction": "desc"}  # noqa: RUF012

    def __init__(self, url: str, repository: str, token: str) -> None:
        headers = HEADERS | {"Authorization": f"Bearer {token}"}
        super().__init__(Api(url, headers), repository, token)
        self._written: deque[float] = deque(maxlen=max(WRITES[3600]))

    def each(
        self, model: type[R], path: str, under: str | None = None, **query: Any
    ) -> Iterator[R]:
        query["per_page"] = 100
        while True:
            answer = self.api.get(self.path + path, query)
            yield from records(model, answer, under)
            if "next" not in answer.links:
                return
            query = dict(httpx.URL(answer.links["next"]["url"]).params)  # Never another host.

    def write(
        self, method: str, path: str, can_wait: bool = False, **fields: Any
    ) -> httpx.Response:
        now = time.monotonic()
        for seconds, most in WRITES.items():
            if sum(at > now - seconds for at in self._written) >= most[can_wait]:
                raise Paced
        self._written.append(now)
        return super().write(method, path, **fields)

    def last_pull(self, branch: str, base: str) -> Pull | None:
        head = f"{self.repository.partition('/')[0]}:{branch}"
        return next(self.each(Pull, "/pulls", head=head, base=base, state="all"), None)

    def blockers(self, issue: ForgeIssue) -> list[ForgeIssue]:
        try:
            if issue.issue_dependencies_summary.total_blocked_by:
                return list(
                    self.each(ForgeIssue, f"/issues/{issue.number}/dependencies/blocked_by")
                )
        except Refused as refusal:
            if refusal.status != 404:  # An older Enterprise Server has no dependencies.
                raise
        return []

    def events(self, number: int) -> list[Event]:
        return [
            Event(EVENTS[x.event], x.actor, x.created_at, x.label.name)
            for x in self.each(IssueEvent, f"/issues/{number}/events")
            if x.event in EVENTS and x.created_at
        ]

    def reviews(self, number: int) -> list[Review]:
        reviews = {x.id: x for x in self.each(Review, f"/pulls/{number}/reviews")}
        for each in self.each(ReviewComment, f"/pulls/{number}/comments") if reviews else ():
            if review := reviews.get(each.pull_request_review_id):
                review.lines.append(
                    each.model_copy(update={"line": each.line or each.original_line})
                )
        return list(reviews.values())

    def checks(self, commit: str) -> list[CheckResult]:
        runs = self.each(CheckRun, f"/commits/{commit}/check-runs", "check_runs")
        statuses = self.each(Status, f"/commits/{commit}/status", "statuses")
        return [*(each.result() for each in runs), *(each.result() for each in statuses)]

    def output_of(self, check: CheckResult) -> str:
        with suppress(Refused, ForgeDown):
            if check.job:
                log = self.api.get(f"{self.path}/actions/jobs/{check.job}/logs").text
                failure = log.partition("Post job cleanup.")[0]
                return f"{check.output}\n{_TIME_OF_A_LINE.sub('', failure)}"
        return check.output

    def merge(self, pull: Pull, method: str) -> None:
        path = f"/pulls/{pull.number}/merge"
        try:
            self.write("PUT", path, sha=pull.head.sha, merge_method=method)
        except Refused as refusal:
            if "merge queue" not in str(refusal).lower():
                raise
            self.write("PUT", f"{path}-async", sha=pull.head.sha, merge_action="merge_queue")
