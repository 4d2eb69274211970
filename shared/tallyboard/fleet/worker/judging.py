"""What happens to a run's result before it is delivered: a verdict, and the delivery checks."""

import re

from tallyboard.board.prose import concision
from tallyboard.board.prose.profiles import PROFILES, ProfileName
from tallyboard.core.kernel.admission import Input, admit
from tallyboard.fleet.faults import AttemptFailed, Outage
from tallyboard.fleet.worker.calls import BudgetSpent, Calls
from tallyboard.fleet.worker.prompt import sections

_VERDICT = re.compile(
    r"""^\W*(?:verdict\W*)?(pass|fail)(?:ed|es|s)?\b(?!["']?\s*:\s*(?:true|false))
    | "verdict"\s*:\s*"(pass|fail) | "pass(?:ed)?"\s*:\s*(true|false)""",
    re.IGNORECASE | re.VERBOSE,
)
_THINKING = re.compile(r"^\s*<think>.*?</think>", re.DOTALL)


class Rejected(AttemptFailed):
    pass


def judge(calls: Calls, result: str) -> str:
    """Returns a note for the delivery, or raises `Rejected`."""
    task = calls.bundle.task
    if not result.strip():
        raise Rejected("The result is empty.")
    upstream = "\n\n".join(each.text for each in calls.bundle.upstream)
    inputs = [
        Input("acceptance", task.acceptance),
        Input("result", result, weight=3),
        Input("body", task.body),
        Input("request", calls.bundle.plan.request if calls.bundle.plan else ""),
        Input("upstream", upstream),
    ]
    kept = admit(inputs, calls.policy.context_tokens).texts
    asked = sections(
        ("# Judge a result", f"The task was: {task.title}\n\n{kept.get('body', '')}"),
        ("## The request that it serves", kept.get("request") or None),
        ("## The results that it was given", kept.get("upstream") or None),
        ("## Acceptance criterion", kept["acceptance"]),
        ("## Result", kept.get("result", "")),
        (
            "## Verdict",
            "Does it meet the criterion? Start with PASS or FAIL, then give one reason.",
        ),
    )
    try:
        reply = _THINKING.sub("", calls.ask("judge", asked)).strip()
    except BudgetSpent:  # The work is done and paid for.
        return "Not judged: the budget was spent."
    except (AttemptFailed, Outage):
        return "Not judged: the judge's call failed."
    found = _VERDICT.search(reply)
    words = {found[found.lastindex or 0]} if found else set(re.findall(r"\b(PASS|FAIL)\b", reply))
    if len(words) != 1:
        return "Not judged: the judge gave no verdict."
    if words.pop().lower() in ("pass", "true"):
        return "Judged by a model to pass. No person has checked it."
    raise Rejected(f"The judge failed it: {reply[:1000]}")


def revision_prompt(text: str, request: str, profile: ProfileName) -> str:
    return sections(
        (
            "# Shorten an answer",
            f"Keep every fact that the request needs. {PROFILES[profile].contract}",
        ),
        ("## The request", request or None),
        ("## The answer", text),
        ("## Handing back", "Reply with the shorter answer, and nothing else."),
    )


def polish(calls: Calls, answer: str, revise: bool) -> tuple[str, list[str]]:
    """The run's answer as it is to be delivered, and notes on it."""
    plan, notes = calls.bundle.plan, []
    profile = plan.frame.profile if plan and plan.frame else "engineer"
    if revise and plan:
        try:
            revision = calls.ask("revise", revision_prompt(answer, plan.request, profile))
            why = concision.why_not_better(revision, answer, plan.request)
        except (BudgetSpent, AttemptFailed, Outage):
            why = "its call failed, or was over the budget"
        answer = answer if why else revision
        notes.append(f"The revision was dropped: {why}." if why else "A shorter revision was kept.")
    if rules := {each.rule: 0 for each in concision.check(answer, profile).findings}:
        notes.append(f"The concision check for the {profile} profile found: {', '.join(rules)}.")
    return answer, notes
