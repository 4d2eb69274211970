"""`tally destroy`. It has no way to reach the database."""

from collections.abc import Callable

from tallyboard.core.errors import TallyError
from tallyboard_infra.account import Account, step
from tallyboard_infra.buckets import Bucket
from tallyboard_infra.parameters import ALL, Parameters
from tallyboard_infra.stack import Stack


def destroy(
    account: Account, delete_secrets: bool, say: Callable[[str], None]
) -> tuple[bool, bool]:
    """Returns whether there was a stack, and secrets. Another run finishes one that stopped."""
    stack, parameters = Stack(account, say), Parameters(account.client("ssm"), account.stack)
    with step("delete the stack"):
        existed = stack.describe() is not None
        parameters.delete(["urls"])
        site = Bucket(account, "site")
        site.empty()  # CloudFormation deletes only an empty bucket.
        try:
            stack.delete()
        except TallyError:  # The sweep may have filled it again, but is gone by now.
            site.empty()
            stack.delete()
    with step("delete the bundles and parameters"):
        Bucket(account, "code").delete()
        has_secrets = bool(parameters.read())
        if delete_secrets:
            parameters.delete(ALL)
        elif has_secrets:
            say(f"Kept the secrets under {parameters.prefix}, for a later `tally deploy`.")
    return existed, has_secrets
