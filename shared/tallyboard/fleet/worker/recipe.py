"""How to work, as the user's flags and `tally.toml` chose it. Nothing in it comes from a task."""

from dataclasses import dataclass, field
from pathlib import Path

from tallyboard.board.routing.roster import Roster
from tallyboard.fleet.masking import Mask
from tallyboard.fleet.worker.policy import Policy
from tallyboard.fleet.workspace.workspaces import Workspaces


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
    green_bases: set[str] = field(default_factory=set)
