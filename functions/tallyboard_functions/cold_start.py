"""What a function does once for each instance. It never migrates: `tally deploy` does."""

import json
import os
from functools import cache
from typing import Any

from tallyboard.core.errors import TallyError
from tallyboard.core.kernel.board import Board
from tallyboard.core.settings import Settings

PARAMETERS = "TALLY_PARAMETERS"
"""The variable that lists the SSM parameters to read. Each is named for the setting it holds."""

GROUPS = ("settings", "urls")
"""The parameters that instead hold a JSON object of settings."""

MODEL_FOLDER = "embedding-model"
"""Where a bundle has the model, if it has one."""

# An instance has one waiter, so every long poll reads for itself.
ON_LAMBDA: dict[str, Any] = {"event_poll_seconds": 0.5}


def open_board() -> Board:
    names = os.environ.get(PARAMETERS, "").split()
    found = _read_parameters(names) if names else {}
    home = os.environ.get("LAMBDA_TASK_ROOT")
    if home:
        found["model"] = f"{home}/{MODEL_FOLDER}"
    return Board.open(Settings.load(**ON_LAMBDA | found, home=home, trusted_proxies=0))


@cache
def aws(service: str) -> Any:
    from botocore.config import Config
    from botocore.session import get_session

    patience = Config(connect_timeout=2, read_timeout=5, retries={"mode": "standard"})
    return get_session().create_client(service, config=patience)


def _read_parameters(names: list[str]) -> dict[str, Any]:
    from botocore.exceptions import BotoCoreError, ClientError

    try:
        answer = aws("ssm").get_parameters(Names=names, WithDecryption=True)
    except (BotoCoreError, ClientError) as problem:
        raise _unavailable(type(problem).__name__) from None
    # The URLs exist only once the stack does, and a function can do without them.
    if missing := [name for name in answer["InvalidParameters"] if not name.endswith("/urls")]:
        raise _unavailable(f"{missing[0].rpartition('/')[2]} is missing")
    found: dict[str, Any] = {}
    for parameter in answer["Parameters"]:
        name, value = parameter["Name"].rpartition("/")[2], parameter["Value"]
        found |= json.loads(value) if name in GROUPS else {name: value}
    # A setting of a later version stays stored when an earlier one is deployed again.
    return {name: value for name, value in found.items() if name in Settings.model_fields}


def _unavailable(reason: str) -> TallyError:
    message = (
        f"The board cannot read its settings from SSM: {reason}. Try again; if this lasts, the "
        "operator can run `tally deploy`."
    )
    return TallyError("UNAVAILABLE", message, retry_after=2)
