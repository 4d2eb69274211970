"""Changing the CloudFormation stack, through change sets."""

import json
import secrets
import time
from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

from botocore.exceptions import BotoCoreError, ClientError

from tallyboard.core.errors import TallyError
from tallyboard_infra.account import Account

POLL_SECONDS = 3
NEVER_CREATED = ("REVIEW_IN_PROGRESS", "ROLLBACK_COMPLETE", "ROLLBACK_FAILED")
STEADY = ("CREATE_COMPLETE", "UPDATE_COMPLETE", "UPDATE_ROLLBACK_COMPLETE")
NO_CHANGES = ("didn't contain changes", "No updates are to be performed")
LEFT_OVER = " Look for a log group, function, rule or bucket that is named after the stack."


class Version(NamedTuple):
    """All that is needed to put a stack into a state, or back into it."""

    template: str
    parameters: dict[str, str]


class ChangeSet(NamedTuple):
    id: str
    changes: list[str]


class Stack:
    def __init__(self, account: Account, say: Callable[[str], None]) -> None:
        self._name = account.stack
        self._cloudformation = account.client("cloudformation")
        self._say = say

    def describe(self) -> dict[str, Any] | None:
        try:
            [stack] = self._cloudformation.describe_stacks(StackName=self._name)["Stacks"]
        except ClientError as error:
            if "does not exist" in str(error):
                return None
            raise
        is_ours = "ApiBundle" in _parameters(stack) or stack["StackStatus"] == NEVER_CREATED[0]
        if not is_ours:
            message = f"The stack {self._name} is not a Tallyboard. Choose another with --stack."
            raise TallyError("CONFLICT", message)
        return dict(stack)

    def serving(self) -> Version | None:
        """The version that is deployed, if one is."""
        stack = self.describe()
        if not stack or stack["StackStatus"] in NEVER_CREATED:
            return None
        if stack["StackStatus"] not in STEADY:
            raise TallyError(
                "CONFLICT",
                f"The stack {self._name} is {stack['StackStatus']}. Wait for it, or if it is "
                "stuck, see it in the CloudFormation console.",
            )
        body = self._cloudformation.get_template(StackName=self._name)["TemplateBody"]
        return Version(body if isinstance(body, str) else json.dumps(body), _parameters(stack))

    def is_at(self, version: Version) -> bool:
        """Whether the stack is known to be steady at that version."""
        try:
            return self.serving() == version
        except (BotoCoreError, ClientError, TallyError):
            return False

    def propose(self, version: Version, exists: bool) -> ChangeSet | None:
        """What it would take to reach `version`, or None if the stack is there."""
        change_set = self._cloudformation.create_change_set(
            StackName=self._name,
            ChangeSetName=f"tally-{secrets.token_hex(6)}",
            ChangeSetType="UPDATE" if exists else "CREATE",
            TemplateBody=version.template,
            Parameters=[
                {"ParameterKey": name, "ParameterValue": value}
                for name, value in version.parameters.items()
            ],
            Capabilities=["CAPABILITY_IAM"],
        )["Id"]
        while True:
            found = self._cloudformation.describe_change_set(ChangeSetName=change_set)
            if found["Status"] in ("CREATE_COMPLETE", "FAILED"):
                break
            time.sleep(POLL_SECONDS)
        if found["Status"] == "FAILED":
            self.discard(ChangeSet(change_set, []))
            if any(sign in found["StatusReason"] for sign in NO_CHANGES):
                return None
            hint = LEFT_OVER if "Existence" in found["StatusReason"] else ""
            raise TallyError("CONFLICT", f"CloudFormation refused: {found['StatusReason']}{hint}")
        changes = (change["ResourceChange"] for change in found["Changes"])
        described = "{Action} {LogicalResourceId} ({ResourceType})".format_map
        return ChangeSet(change_set, list(map(described, changes)))

    def discard(self, change_set: ChangeSet) -> None:
        self._cloudformation.delete_change_set(ChangeSetName=change_set.id)

    def execute(self, change_set: ChangeSet) -> None:
        """Apply it. If that fails, CloudFormation has rolled back by the time this raises."""

        def start() -> None:
            self._cloudformation.execute_change_set(ChangeSetName=change_set.id)

        self._follow(start, ("CREATE_COMPLETE", "UPDATE_COMPLETE"))

    def delete(self) -> None:
        if self.describe():
            self._follow(
                lambda: self._cloudformation.delete_stack(StackName=self._name),
                ("DELETE_COMPLETE",),
            )

    def _follow(self, start: Callable[[], None], success: tuple[str, ...]) -> None:
        stack_id = (self.describe() or {})["StackId"]  # The name stops working once it is deleted.
        seen = {event["EventId"] for event in self._new_events(stack_id, set())}
        start()
        cause = None
        while True:
            # By the stack's own event: its status can still be that of the change before.
            for event in reversed(list(self._new_events(stack_id, seen))):
                seen.add(event["EventId"])
                name, status = event["LogicalResourceId"], event["ResourceStatus"]
                reason = event.get("ResourceStatusReason", "")
                if status.endswith("FAILED") or "ROLLBACK" in status:
                    cause = cause or f"{name}: {reason or status}"
                if status.endswith("_IN_PROGRESS"):
                    continue
                self._say(f"  {name}: {status.lower().replace('_', ' ')}")
                if event.get("PhysicalResourceId") == stack_id:
                    if status in success:
                        return
                    raise TallyError("CONFLICT", f"The stack ended {status}. {cause}")
            time.sleep(POLL_SECONDS)

    def _new_events(self, stack_id: str, seen: set[str]) -> Iterator[dict[str, Any]]:
        """Newest first. With none seen, the latest page of them."""
        for page in self._cloudformation.get_paginator("describe_stack_events").paginate(
            StackName=stack_id
        ):
            for event in page["StackEvents"]:
                if event["EventId"] in seen:
                    return
                yield event
            if not seen:
                return


def _parameters(stack: dict[str, Any]) -> dict[str, str]:
    return {each["ParameterKey"]: each["ParameterValue"] for each in stack.get("Parameters", [])}
