"""A deployment's addresses, and checking that they answer as they should."""

import time
from collections.abc import Callable
from typing import NamedTuple

import httpx

from tallyboard.core.errors import TallyError
from tallyboard.core.version import VERSION
from tallyboard_infra.account import Account

PAUSES = (1, 2, 4, 8, 15)  # A new role, permission or name takes a while to be known everywhere.


class Urls(NamedTuple):
    api: str
    inbox: str
    site: str


def find_urls(account: Account, has_a_site: bool) -> Urls:
    def function_url(name: str) -> str:
        found = account.client("lambda").get_function_url_config(
            FunctionName=f"{account.stack}-{name}"
        )
        return str(found["FunctionUrl"]).rstrip("/")

    if not has_a_site:
        return Urls(function_url("api"), function_url("inbox"), function_url("api"))
    pages = account.client("cloudfront").get_paginator("list_distributions").paginate()
    for distribution in filter(None, pages.search("DistributionList.Items[]")):
        if distribution["Comment"] == account.bucket_name("site"):
            site = f"https://{distribution['DomainName']}"
            return Urls(function_url("api"), function_url("inbox"), site)
    raise TallyError("NOT_FOUND", "The stack's CloudFront distribution is missing.")


def new_client() -> httpx.Client:
    return httpx.Client(timeout=45)


def check(urls: Urls, operator_key: str, say: Callable[[str], None]) -> None:
    """Call each URL as its users will. Nothing is written."""
    key = {"Authorization": f"Bearer {operator_key}"}
    calls = [
        ("The API", f"{urls.api}/healthz", {}, f'"version":"{VERSION}"'),
        ("The operator's key", f"{urls.api}/v1/me", key, '"role":"operator"'),
        ("The inbox", f"{urls.inbox}/v1/inbox", {}, '"wrote":false'),
        ("The site", f"{urls.site}/", {}, urls.api),
    ]
    with new_client() as http:
        http.headers.clear()  # A fetch-only agent may send none at all.
        for name, url, headers, expected in calls:
            for pause in (*PAUSES, None):
                if not (problem := _problem(http, url, headers, expected)):
                    break
                if pause is None:
                    raise TallyError("UNAVAILABLE", f"{name} failed its check: {url} {problem}")
                time.sleep(pause)
            say(f"  {name} works.")


def _problem(http: httpx.Client, url: str, headers: dict[str, str], expected: str) -> str | None:
    try:
        response = http.get(url, headers=headers)
    except httpx.HTTPError as error:
        return f"did not answer ({type(error).__name__})."
    if response.is_success and expected in response.text:
        return None
    return f"answered {response.status_code}: {response.text[:400]}"


def run_sweep(account: Account) -> str | None:
    """Invoke it now, under its own role. Returns why it failed, if it did."""
    answer = account.client("lambda").invoke(FunctionName=f"{account.stack}-sweep", Payload=b"{}")
    return (
        answer["Payload"].read(400).decode(errors="replace") if "FunctionError" in answer else None
    )
