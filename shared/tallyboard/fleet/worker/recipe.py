"""How to work, as the user's flags and `tally.toml` chose it. Nothing in it comes from a task."""

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING

from tallyboard.board.routing.roster import Roster
from tallyboard.fleet.checks import Shell
from tallyboard.fleet.command import Sink
from tallyboard.fleet.masking import Mask
from tallyboard.fleet.sandbox.choosing import Sandboxes
from tallyboard.fleet.terms import Terms
from tallyboard.fleet.worker.policy import Policy
from tallyboard.fleet.worker.venue import result_in, shared_from
from tallyboard.fleet.workspace.workspaces import Workspaces

if TYPE_CHECKING:
    from tallyboard.fleet.worker.relay import Relay


@dataclass(frozen=True)
class Recipe:
    policy: Policy
    roster: Roster
    check: str | None
    """The flag's. Without one, it is the base's at the start of each attempt."""
    environment: dict[str, str]
    mask: Mask
    home: Path
    workspaces: Workspaces | None
    is_guest: bool
    from_guests: bool
    revise: bool
    verbose: bool
    free_tries: bool
    sandboxes: Sandboxes
    allowed: tuple[str, ...]
    """What an agent may run outside a sandbox."""
    relay: "Relay | None"
    """Without one, a command has its user's key."""
    terms: Terms | None

    def shell(self, scratch: Path, watch: Callable[[], None], log: Sink, **variables: str) -> Shell:
        return Shell(
            self.environment | {"TALLY_RESULT": str(result_in(scratch)), **variables},
            self.mask,
            self.sandboxes,
            self.policy.timeout or None,
            watch,
            log,
            self.verbose,
            shared=shared_from(scratch),
        )
