"""Pairing a device, and what one that is not paired gets."""

import os
import re
import subprocess
from contextlib import contextmanager

import httpx
import pytest

from tallyboard import Client
from tallyboard.fleet.person import Person
from tallyboard.tools.console.acting import ACTIONS
from tallyboard.tools.console.app import create_console
from tallyboard.tools.console.context import Console
from tallyboard.tools.console.devices import Devices
from tests.support.commands import started, tally, tally_json
from tests.support.services import free_port

PUBLIC = "https://tally.example.org"


@pytest.fixture
def operator(cleanup):
    return cleanup.enter_context(Client(operator=True))


@pytest.fixture
def made(operator):
    return Console(Person(operator), Devices.of(operator), public_url=PUBLIC)


def test_unpaired_browser_sees_and_does_nothing(operator, made):
    operator.post_task(title="Private words", draft=True)
    browser, before = (app := create_console(made)).test_client(), operator.list_needs().sequence
    for rule in app.url_map.iter_rules():
        paths = [re.sub("<[^>]*>", "1", rule.rule)]
        if rule.endpoint == "acting.do":
            paths = [f"/do/{name}/1" for name in ACTIONS]
        for path in paths * (rule.endpoint != "static"):
            method = "POST" if "POST" in rule.methods else "GET"
            answer = browser.open(PUBLIC + path, method=method, data={"csrf": "", "code": ""})
            assert answer.status_code == 403, path
            assert "Private words" not in answer.text
    assert browser.get(f"{PUBLIC}/?token={made.token}").status_code == 403
    assert (operator.list_needs().sequence, made.devices.all()) == (before, [])


def test_code_pairs_one_device_once_and_not_when_it_is_old(made):
    app, code, old = create_console(made), made.devices.new_code(), made.devices.new_code()
    phone, other = app.test_client(), app.test_client()
    assert other.get(f"{PUBLIC}/pair?code={code}").status_code == 200
    cookie = phone.post(f"{PUBLIC}/pair", data={"code": code}).headers["Set-Cookie"]
    assert all(word in cookie for word in ("Secure", "HttpOnly", "SameSite=Lax", "Max-Age"))
    assert phone.get(f"{PUBLIC}/").status_code == 200
    assert phone.get("https://other.example.org/").status_code == 403
    os.utime(*made.devices.folder.glob("code-*"), (0, 0))
    for each in code, old:
        assert other.post(f"{PUBLIC}/pair", data={"code": each}).status_code == 403
    secret = re.search("=(.*?);", cookie)[1]
    assert all(secret not in x.name + x.read_text() for x in made.devices.folder.iterdir())


def test_device_of_a_members_console_is_not_the_operators(made, cleanup):
    secret = Devices.of(cleanup.enter_context(Client())).add("Phone")
    assert made.devices.find(secret) is None


@contextmanager
def running(*args):
    with started(*args, stdout=subprocess.PIPE, stderr=subprocess.STDOUT) as process:
        assert any("http://127.0.0.1" in line for line in process.stdout)
        yield


def test_device_and_its_open_form_outlive_a_restart_until_it_is_revoked(operator, cleanup):
    port = free_port()
    url = f"http://127.0.0.1:{port}"
    phone = cleanup.enter_context(httpx.Client(base_url=url, trust_env=False))
    assert "Start the console first" in tally("console", "pair", code=1).err
    with running("console", "--no-open", "--port", port):
        code = tally("console", "pair").out.strip().removeprefix(f"{url}/pair?code=")
        phone.post("/pair", data={"code": code, "name": "Ada's phone"})
        csrf = re.search(r'name="csrf" value="(.+?)"', phone.get("/forums").text)[1]
    form = {"title": "Hello", "body": "Hard-won words", "csrf": csrf}
    with running("up", "--cmd", "true", "--console-port", port):
        assert phone.post("/do/start_thread/-", data=form).status_code == 303
        assert [each["name"] for each in tally_json("console", "devices")] == ["Ada's phone"]
        assert "The nearest is" in tally("console", "revoke", "Adas phone", code=1).err
        tally("console", "revoke", "Ada's phone")
        refused = phone.post("/do/start_thread/-", data=form | {"title": "Again"})
    assert (refused.status_code, "Hard-won words" in refused.text) == (403, True)
    assert len(operator.list_threads().items) == 1


@pytest.mark.parametrize(
    ("flags", "said"),
    [
        (["--host", "127.0.0.2"], "--host needs --public-url"),
        (["--public-url", f"{PUBLIC}/tally"], "must be only a host"),
    ],
)
def test_address_that_cannot_work_is_refused(flags, said):
    code = 2 if "--host" in flags else 1
    assert said in tally("console", "--no-open", *flags, code=code).err
