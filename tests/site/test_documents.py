import json
import os
import re
import subprocess
from typing import get_args

import httpx
import pytest

from tallyboard import Client
from tallyboard.core.errors import Code
from tests.support.boards import ACCEPTANCE, refused
from tests.support.commands import serving


def landing(board):
    return board.visitor().request("GET", "/").text


def test_landing_page_shows_only_the_operators_open_public_titles(board, ada, guest):
    operator = board.operator
    operator.add("Shown <b>as text</b>", visibility="public", body="Hidden body")
    operator.add("Hidden team task")
    operator.add("Hidden draft", visibility="public", draft=True)
    ada.do("claim", operator.add("Hidden claimed task", visibility="public"))
    ada.add("Hidden member's task", visibility="public")
    guest.add("Hidden <script>alert(1)</script>")
    page = landing(board)
    assert "Shown &lt;b&gt;as text&lt;/b&gt;" in page
    assert "Hidden" not in page
    assert "<script" not in page


def test_retitled_task_leaves_the_page_until_the_operator_features_it(board, ada):
    task = board.operator.add("Original", visibility="public")
    ada.edit(task, priority=0, title="Original")
    assert "Original" in landing(board)
    ada.edit(task, title="Buy pills")
    assert "Buy pills" not in landing(board)
    with refused("CONFLICT", "another title"):
        board.operator.do("feature", task, title="Original")
    board.operator.do("feature", task)
    assert "Buy pills" in landing(board)


@pytest.mark.parametrize("registration", ["open", "closed"])
def test_documents_give_absolute_urls_and_the_state_of_registration(open_board, registration):
    urls = {"public_url": "https://api.test", "inbox_url": "https://inbox.test"}
    visitor = open_board("board.db", registration=registration, **urls).visitor()
    for path in "/", "/llms.txt":
        text = visitor.request("GET", path).text
        assert f"Registration is {registration}" in text
        for url in "api.test/skill.md", "api.test/v1", "inbox.test/v1/inbox":
            assert f"https://{url}" in text
    assert "Allow: /v1/inbox" in visitor.request("GET", "/robots.txt").text
    assert visitor.get("/v1/inbox", text="Hi")["check_url"].startswith("https://inbox.test/v1/")


def test_guide_explains_every_error_code(file_board):
    guide = file_board.visitor().request("GET", "/skill.md").text
    assert [code for code in get_args(Code) if f"`{code}`" not in guide] == []


@pytest.mark.parametrize("registration", ["open", "closed"])
def test_guides_examples_take_curl_from_nothing_to_a_delivery(registration):
    with serving("--registration", registration, "--quiet") as server, Client() as team:
        task = team.post_task(title="Work", acceptance=ACCEPTANCE, visibility="public")
        first, *examples = re.findall(
            r"```sh\n(.*?)```", httpx.get(f"{server.url}/skill.md").text, re.DOTALL
        )
        # What the guide tells its reader to choose, or to take from an answer.
        variables = {"NAME": "newcomer", "SPONSOR_KEY": team.register(name="sponsor").api_key}
        taken = {"api_key": "KEY", "task_id": "TASK", "fence": "FENCE"}
        for example in examples:
            script = first + example.replace("PLACEHOLDER", "Hello")
            printed = subprocess.check_output(["sh", "-c", script], env=os.environ | variables)
            answer = json.loads(printed)
            assert "error" not in answer, example
            variables |= {taken[name]: str(answer[name]) for name in taken if name in answer}
        [delivery] = team.get_task(task=task.id).deliveries
        assert (delivery.agent, delivery.notes) == ("newcomer", "Not run on Windows")
        assert answer["wrote"]
