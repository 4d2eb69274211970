"""Remarks: what was said in the work on a task. Triggers keep their index, the table `remark`."""

from typing import Literal

Kind = Literal["delivery", "verdict", "failure", "question", "answer", "release", "comment"]

_SOURCE = "{0} / 8"
_LEASE = f"FROM lease WHERE task = {_SOURCE} >> 24 AND fence = {_SOURCE} & 16777215"
_FROM_A_GUEST = f"(SELECT untrusted FROM delivery WHERE number = {_SOURCE})"
# By a remark's number modulo 8: its kind, and whether it is a stranger's for more than its task.
_PLACES = (
    ("'delivery'", _FROM_A_GUEST),
    ("'verdict'", "false"),
    ("'failure'", _FROM_A_GUEST),  # The lander's, which quotes what the delivered code printed.
    ("'failure'", _FROM_A_GUEST),  # One that the attempt went on to mend.
    ("'question'", "false"),
    ("'answer'", "false"),
    (
        f"(SELECT iif(state = 'failed', 'failure', 'release') {_LEASE})",
        f"(SELECT by_guest {_LEASE})",
    ),
    ("'comment'", "true"),  # Nothing recorded whose they were.
)


def _by_place(number: str, column: int) -> str:
    cases = (f"WHEN {at} THEN {x[column].format(number)}" for at, x in enumerate(_PLACES))
    return f"CASE {number} % 8 {' '.join(cases)} END"


def kind_of(number: str) -> str:
    return _by_place(number, 0)


def is_a_strangers(number: str) -> str:
    return _by_place(number, 1)
