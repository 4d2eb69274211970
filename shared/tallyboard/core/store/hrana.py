"""Batches in libSQL's protocol, Hrana, which both remote drivers speak."""

import base64
from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from typing import Any

from tallyboard.core.store.driver import NoAnswer, Rows, Statement, StatementFailed
from tallyboard.core.store.sharing import Outcome, Sharing

LANES = 2  # One request travels while the database works on the other.
PATIENCE_SECONDS = 0.5
MAX_SHARED, MAX_SHARED_STATEMENTS, MAX_SHARED_BYTES = 16, 500, 1 << 20

Step = dict[str, Any]
Condition = dict[str, Any]
Args = Mapping[str, Any]
NO_ARGS: Args = {}
ALWAYS: Condition = {"type": "and", "conds": []}


def _not(condition: Condition) -> Condition:
    return {"type": "not", "cond": condition}


class Program:
    """The server carries on after an error, so each step is conditional on those before it."""

    def __init__(self, begin: str) -> None:
        self.steps: list[Step] = [{"stmt": {"sql": begin}}]
        self.went_well: Condition = {"type": "ok", "step": 0}
        self.questions: set[int] = set()
        """The steps whose failure is an answer."""

    def add(self, sql: str, args: Args = NO_ARGS, when: Condition | None = None) -> int:
        named = [{"name": f":{name}", "value": _encode(x)} for name, x in args.items()]
        statement = {"sql": sql, "named_args": named}
        self.steps.append({"condition": when or self.went_well, "stmt": statement})
        self.went_well = {"type": "ok", "step": len(self.steps) - 1}
        return len(self.steps) - 1

    def add_all(self, statements: Sequence[Statement]) -> list[int | None]:
        """Returns the step of each."""
        places: list[int | None] = []
        while len(places) < len(statements):
            sql, args, skips = statements[len(places)]
            if skips:
                start = len(places) + 1
                places += [None, *self._add_if(sql, args, statements[start : start + skips])]
            else:
                places.append(self.add(sql, args))
        return places

    def _add_if(self, select: str, args: Args, rest: Sequence[Statement]) -> list[int | None]:
        """A condition sees only whether a step failed, so the question fails to say yes.

        Any real failure then runs the statements too, unless it has ended the transaction.
        """
        self.add("SAVEPOINT question")
        asked = self.went_well
        self.questions.add(
            self.add(f"SELECT json_extract('0', iif(EXISTS ({select}), '!', '$'))", args)
        )
        none = self.went_well
        self.add("RELEASE question", when={"type": "and", "conds": [asked, _not(none)]})
        places = self.add_all(rest)
        self.went_well = {"type": "or", "conds": [none, self.went_well]}
        return places


class HranaDriver(ABC):
    loses_replies = True
    has_vectors = True

    def __init__(self) -> None:
        self._sharing = Sharing(self._commit, LANES, _fits, PATIENCE_SECONDS)

    @abstractmethod
    def send(self, steps: list[Step], timeout: float) -> Any:
        """Returns the batch's result."""

    def execute(self, statements: Sequence[Statement], write: bool, timeout: float) -> list[Rows]:
        if write:
            return self._sharing.write(statements, timeout)
        [outcome] = self._run("BEGIN", [statements], timeout)
        if isinstance(outcome, BaseException):
            raise outcome
        return outcome

    def _commit(self, batches: list[Sequence[Statement]], timeout: float) -> list[Outcome]:
        return self._run("BEGIN IMMEDIATE", batches, timeout)

    def _run(self, begin: str, batches: list[Sequence[Statement]], timeout: float) -> list[Outcome]:
        program, spans, is_shared = Program(begin), [], len(batches) > 1
        for statements in batches:
            if is_shared:
                program.add("SAVEPOINT batch")
            spans.append(program.add_all(statements))
            if is_shared:
                program.add("ROLLBACK TO batch", when=_not(program.went_well))
                # It fails if an error has ended the transaction, and then nothing more runs.
                program.add("RELEASE batch", when=ALWAYS)
        program.add("COMMIT")
        program.add("ROLLBACK", when=_not(program.went_well))
        try:
            result = self.send(program.steps, timeout)
            results, errors = result["step_results"], result["step_errors"]
            if results[-2] is None:
                real = (x for at, x in enumerate(errors) if x and at not in program.questions)
                first = failure(next(real))
                # One batch's refusal is no answer to the others, which can be sent again.
                raise NoAnswer("a shared write failed") if is_shared and not errors[0] else first
            return [_outcome(results, errors, span) for span in spans]
        except (LookupError, TypeError, ValueError, StopIteration) as error:
            raise NoAnswer("its answer is not libSQL's") from error


def _outcome(results: list[Any], errors: list[Any], span: list[int | None]) -> Outcome:
    for error in filter(None, (errors[at] for at in span if at)):
        return failure(error)
    found: list[Any] = [results[at]["rows"] if at and results[at] else [] for at in span]
    return [[tuple(map(_decode, row)) for row in rows] for rows in found]


def _fits(batches: list[Sequence[Statement]]) -> bool:
    statements = [statement for each in batches for statement in each]
    texts = (x for each in statements for x in each.args.values() if isinstance(x, str | bytes))
    return (
        len(batches) <= MAX_SHARED
        and len(statements) <= MAX_SHARED_STATEMENTS
        and sum(map(len, texts)) <= MAX_SHARED_BYTES
    )


def failure(error: dict[str, Any]) -> Exception:
    if (error.get("code") or "SQL").startswith(("SQL", "ARGS_")):
        return StatementFailed(error["message"])
    return NoAnswer(f"it answered {error['code']}: {error['message']}")


def _encode(value: Any) -> dict[str, Any]:
    match value:
        case None:
            return {"type": "null"}
        case int():
            return {"type": "integer", "value": str(int(value))}
        case float():
            return {"type": "float", "value": value}
        case bytes():
            return {"type": "blob", "base64": base64.b64encode(value).decode()}
    return {"type": "text", "value": value}


def _decode(cell: dict[str, Any]) -> Any:
    match cell["type"]:
        case "integer":
            return int(cell["value"])
        case "blob":
            return base64.b64decode(cell["base64"] + "==")  # The server leaves out the padding.
    return cell.get("value")
