"""Whose fault it is when an agent's turn comes to nothing."""

import re

from acp import RequestError

from tallyboard.fleet.acp.tool_calls import dig
from tallyboard.fleet.faults import AttemptFailed, CommandFailed, Outage

AUTH_REQUIRED = -32000
CUT_OFF = {
    "refusal": "refused the task",
    "max_tokens": "was cut off at its limit of tokens",
    "max_turn_requests": "was cut off at its limit of requests",
    "cancelled": "cancelled its own turn",
}

_LOGIN = re.compile(
    r"API_KEY_INVALID|api.key|authenticat|unauthori[sz]ed"
    r"|\b(please|run|must) /?log ?in|not logged in"
    r"|missing environment variable",
    re.IGNORECASE,
)
_PASSING = re.compile(
    r"rate.?limit|usage.?limit|quota|credit|billing|overloaded|high demand|capacity|server_error"
    r"|connection|disconnected|fetch failed|timed out|hit your limit|socket hang up"
    r"|too many requests|unavailable|\bE(CONN\w+|AI_AGAIN|NOTFOUND|TIMEDOUT|NETUNREACH)\b"
    r"|(^|status:? |error:? |HTTP )(429|5\d\d)\b",
    re.IGNORECASE,
)
_TOO_MUCH = re.compile(
    r"max_output_tokens|content_filter|context.?window|(prompt|input) (is )?too long", re.IGNORECASE
)


class LoggedOut(Outage):
    pass


class CutOff(AttemptFailed):
    """The session would only come to the same end again."""


def failure_of(error: RequestError, login_step: str) -> Exception:
    """Gemini CLI gives its API's status as the code."""
    details = dig(error.data, "message") or dig(error.data, "details") or ""
    kind = dig(error.data, "errorKind") or dig(error.data, "codexErrorInfo")
    said = " ".join(map(str, filter(None, [error, details, kind and f"({kind})"])))
    if error.code in (AUTH_REQUIRED, 401, 403):
        return _logged_out(said, login_step)
    if error.code == 429 or error.code in range(500, 600):
        return _unserved(said)
    return failure_in(said, login_step)


def failure_in(said: str, login_step: str) -> Exception:
    """`said` is an error's text, and never the model's."""
    if _TOO_MUCH.search(said):
        return CutOff(f"The agent's turn was cut off.\n{said[:1000]}")
    if _PASSING.search(said):
        return _unserved(said)
    if _LOGIN.search(said):
        return _logged_out(said, login_step)
    return CommandFailed(f"The agent gave an error.\n{said[:1000]}")


def _logged_out(said: str, login_step: str) -> Outage:
    return LoggedOut(f"The agent is not logged in. {login_step}\n{said[:1000]}")


def _unserved(said: str) -> Outage:
    return Outage(f"The agent has reached a limit, or cannot reach its model.\n{said[:1000]}")
