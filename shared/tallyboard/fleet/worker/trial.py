"""Starting an agent once, as a worker would, to see whether it can work."""

from contextlib import ExitStack, closing

from tallyboard.fleet.checks import Shell
from tallyboard.fleet.faults import AttemptFailed, MachineFault, Outage
from tallyboard.fleet.worker.conversation import Conversation
from tallyboard.fleet.worker.meter import Meter
from tallyboard.fleet.worker.policy import Executor, Policy
from tallyboard.fleet.worker.scratch import scratch_folder
from tallyboard.fleet.worker.venue import Venue
from tallyboard.fleet.workspace.base import Tip
from tallyboard.fleet.workspace.workspaces import Workspaces


def try_agent(
    executor: Executor, policy: Policy, shell: Shell, workspaces: Workspaces, tip: Tip
) -> None:
    """It opens a session in a copy of the base, and sends no prompt."""
    with scratch_folder() as scratch, ExitStack() as stack:
        copy = stack.enter_context(workspaces.clean_copy("trial", tip.commit, tip))
        venue = Venue(shell.inside(copy, tip), "", scratch, None, Meter(None))
        try:
            stack.enter_context(closing(Conversation(venue, executor, policy, {}))).try_out()
        except (AttemptFailed, Outage) as failure:
            raise MachineFault(str(failure)) from None
