"""The AWS account, region and name that a deployment lives under."""

import hashlib
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache
from typing import Any

import boto3
from boto3.exceptions import Boto3Error
from botocore.exceptions import BotoCoreError, ClientError

from tallyboard.core.errors import TallyError


@contextmanager
def step(purpose: str) -> Iterator[None]:
    """Turn AWS's errors into one that says what was being done."""
    try:
        yield
    except (Boto3Error, BotoCoreError, ClientError) as problem:
        raise TallyError("UNAVAILABLE", f"Could not {purpose}: {problem}") from None


def error_code(error: ClientError) -> str:
    return str(error.response.get("Error", {}).get("Code"))


class Account:
    def __init__(self, stack: str, profile: str | None, region: str | None) -> None:
        self.stack = stack
        with step("use your AWS credentials"):
            session = boto3.Session(profile_name=profile, region_name=region)
            if not session.region_name:
                raise TallyError("INVALID_BODY", "No AWS region is set. Give one with --region.")
            self.region: str = session.region_name
            self.client: Any = cache(session.client)
            self.id: str = self.client("sts").get_caller_identity()["Account"]

    def bucket_name(self, use: str) -> str:
        """Bucket names are shared by all of AWS, so each carries a digest of whose it is."""
        whose = hashlib.sha256(f"{self.id} {self.region} {self.stack}".encode()).hexdigest()
        return f"{self.stack}-{use}-{whose[:16]}"

    def __str__(self) -> str:
        return f"the stack {self.stack} of account {self.id} in {self.region}"
