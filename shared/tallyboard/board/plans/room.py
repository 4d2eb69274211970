"""A plan in words: the room for whoever runs it, and the capsule for the run that follows it."""

from typing import Annotated, Any

from pydantic import Field

from tallyboard.board.plans import outlook
from tallyboard.board.plans.reading import STEPS, Plan, Step, plan_json
from tallyboard.board.plans.steps import OnePlan, find_plan
from tallyboard.board.tasks.artifacts import excerpt, excerpt_text
from tallyboard.core.kernel.admission import Input, admit
from tallyboard.core.kernel.batches import Answer, ReadBatch, json_array
from tallyboard.core.kernel.fields import Result
from tallyboard.core.kernel.identity import Role
from tallyboard.core.kernel.operation import operation
from tallyboard.core.kernel.tokens import estimate_tokens
from tallyboard.core.terminal import inert, one_line

MARKS = {"done": "✓", "running": "▶", "review": "?", "ready": "○", "failed": "✗", "blocked": "⊘"}


class GetRoom(OnePlan):
    brief: bool = False
    """Leave the graph out of the text."""


class Room(Plan):
    text: str


class GetCapsule(OnePlan):
    max_tokens: Annotated[int, Field(ge=200, le=20_000)] = 1500


class Capsule(Result):
    text: str
    trimmed: list[str]
    omitted: list[str]


def headline(plan: Plan) -> str:
    counts = ", ".join(f"{count} {state}" for state, count in plan.counts.items())
    limit = "" if plan.budget.calls is None else f" of {plan.budget.calls}"
    return (
        f"{plan.kind.title()} {plan.number} is {plan.status}: {counts}. Calls: {plan.calls}{limit}."
    )


def _step_line(step: Step) -> str:
    state = f"{step.reported or 'no report'}, unwitnessed" if step.unwitnessed else step.state
    state += f" by {step.claimed_by}" if step.claimed_by else ""
    edges = f" ← {', '.join(step.depends_on)}" if step.depends_on else ""
    mark = MARKS.get(step.state, "·")
    return one_line(f"{mark} #{step.number} {step.key} [{state}] {step.title[:80]}{edges}")


def draw(plan: Plan) -> list[str]:
    steps, lines = {step.key: step for step in plan.steps}, []
    for number, wave in enumerate(plan.waves, 1):
        lines.append(f"Wave {number}")
        lines += [f"{'└' if key == wave[-1] else '├'}─ {_step_line(steps[key])}" for key in wave]
    return lines


@operation("GET /v1/plans/{plan}/room", role=Role.MEMBER)
def get_room(batch: ReadBatch, request: GetRoom) -> Answer[Room]:
    """Read a plan, with its state, graph, risks and next actions also as text."""
    find_plan(batch, request.plan)

    def finish(found: dict[str, Any]) -> dict[str, Any]:
        plan = Plan.model_validate(outlook.assess(found))
        lines = [
            headline(plan),
            f"> {one_line(plan.title)}",
            *([] if request.brief else draw(plan)),
        ]
        for name, items in ("Risks", plan.risks), ("Next", plan.next_actions):
            lines += [f"{name}:", *(f"- {one_line(item)}" for item in items)] if items else []
        return dict(plan) | {"text": "\n".join(lines)}

    return Answer(Room, plan_json(), finish)


@operation("GET /v1/plans/{plan}/capsule", role=Role.MEMBER)
def get_capsule(batch: ReadBatch, request: GetCapsule) -> Answer[Capsule]:
    """Compact a plan's request, results and loose ends into context for the next run."""
    find_plan(batch, request.plan)
    count = "(SELECT count(*) FROM step WHERE plan = p.id)"
    result = f"json_array(s.key, {excerpt('d.content_sha256', request.max_tokens, count)})"
    results = json_array(result, f"{STEPS} AND d.number NOT NULL AND NOT d.untrusted")

    def finish(found: dict[str, Any]) -> Capsule:
        plan = Plan.model_validate(outlook.assess(found))
        texts = {key: excerpt_text(data) for key, data in found["results"]}
        unfinished = [step for step in plan.steps if step.state != "done"]
        parts = {
            "Request": plan.request or plan.title,
            "Risks": "\n".join(plan.risks),
            "Unfinished": "\n".join(f"#{x.number} {x.state}: {x.title}" for x in unfinished),
        }
        for step in sorted(plan.steps, key=lambda step: (step.role != "answer", -step.wave)):
            if step.role != "planning" and step.key in texts:
                parts[f"Result of #{step.number}"] = f"{step.title}\n{texts[step.key]}"
        inputs = [
            Input(name, "> " + inert(text).strip().replace("\n", "\n> "), estimate_tokens(name) + 3)
            for name, text in parts.items()
            if text
        ]
        opening = headline(plan)
        kept = admit(inputs, request.max_tokens - estimate_tokens(opening))
        sections = (f"{x.name}:\n{kept.texts[x.name]}" for x in inputs if x.name in kept.texts)
        text = "\n".join([opening, *sections])
        return Capsule(text=text, trimmed=kept.trimmed, omitted=kept.omitted)

    return Answer(Capsule, plan_json(results=results), finish)
