"""moto never fails an update, so these give the stack the events that CloudFormation documents."""

from types import SimpleNamespace

import boto3
import pytest
from botocore.stub import Stubber

from tallyboard.core.errors import TallyError
from tallyboard_infra import stack


def events(*described):
    return {
        "StackEvents": [
            {
                "StackId": "id",
                "StackName": "board",
                "EventId": f"{name} {status}",
                "Timestamp": 0,
                "LogicalResourceId": name,
                "PhysicalResourceId": "id" if name == "board" else name,
                "ResourceStatus": status,
                "ResourceStatusReason": reason,
            }
            for name, status, reason in reversed(described)
        ]
    }


def test_failed_update_is_followed_to_its_end_and_names_the_first_cause(monkeypatch):
    monkeypatch.setattr(stack, "POLL_SECONDS", 0)
    client, said = boto3.Session().client("cloudformation", "us-east-1"), []
    history = [
        ("board", "UPDATE_COMPLETE", "An earlier run"),
        ("Api", "UPDATE_FAILED", "Not enough unreserved concurrency"),
        ("Inbox", "UPDATE_FAILED", "Resource update cancelled"),
        ("board", "UPDATE_ROLLBACK_IN_PROGRESS", "Some resources failed"),
        ("board", "UPDATE_ROLLBACK_COMPLETE", ""),
    ]
    found = {
        "StackId": "id",
        "StackName": "board",
        "CreationTime": 0,
        "StackStatus": "UPDATE_COMPLETE",
    }
    found["Parameters"] = [{"ParameterKey": "ApiBundle", "ParameterValue": "api.zip"}]
    with Stubber(client) as stubber:
        stubber.add_response("describe_stacks", {"Stacks": [found]})
        stubber.add_response("describe_stack_events", events(*history[:1]))
        stubber.add_response("execute_change_set", {})
        for count in 1, 4, 5:
            stubber.add_response("describe_stack_events", events(*history[:count]))
        account = SimpleNamespace(stack="board", client=lambda _: client)
        with pytest.raises(TallyError, match=r"ROLLBACK_COMPLETE\. Api: Not enough unreserved"):
            stack.Stack(account, said.append).execute(stack.ChangeSet("change", []))
    assert len(said) == 3
