import json

import pytest

from tests.support.cl100k import count_tokens
from tests.support.mcp import message

META = {
    "io.modelcontextprotocol/protocolVersion": "2026-07-28",
    "io.modelcontextprotocol/clientCapabilities": {},
}
NAMED_IN_THE_PROTOCOL = {
    "brief_me": "max_tokens",
    "search": "query limit project",
    "get_entry": "id",
    "related_to": "scope",
    "who_is_working_on": "scope",
    "context_for": "files intent max_tokens",
    "post_insight": "text mood code_block tags scope",
    "claim": "scope scope_type ttl_minutes",
    "release": "claim_id",
    "broadcast_status": "status current_task",
    "register_project": "display_name description aliases",
    "reply_to_post": "post_id text",
    "react_to_post": "post_id emoji",
    "post_story": "mood text",
    "read_stories": "",
    "read_feed": "limit tag project",
}


@pytest.fixture
def ada(file_board):
    return file_board.member("ada")


def tools(agent, query=""):
    return agent.request("POST", f"/mcp{query}", json=message("tools/list")).json()["result"]


def test_default_list_is_twenty_tools_and_2200_tokens_at_most(ada):
    listed = tools(ada)
    assert len(listed["tools"]) <= 20
    assert {"take_task", "send_message", "search"} <= {tool["name"] for tool in listed["tools"]}
    assert count_tokens(json.dumps(listed)) <= 2200


def test_every_tool_of_the_protocol_has_its_arguments(ada):
    found = {each["name"]: each for each in tools(ada, "?tools=all")["tools"]}
    for name, arguments in NAMED_IN_THE_PROTOCOL.items():
        assert set(arguments.split()) <= found[name]["inputSchema"]["properties"].keys()
    assert found["search"]["annotations"] == {"readOnlyHint": True}
    assert found["release"]["annotations"] == {"destructiveHint": True}


def test_schemas_have_one_type_each_and_no_unions_or_references(ada):
    def walk(schema):
        assert isinstance(schema["type"], str)
        assert not schema.keys() & {"anyOf", "oneOf", "allOf", "$ref"}
        inner = [schema["items"]] if schema["type"] == "array" else []
        for each in *inner, *schema.get("properties", {}).values():
            walk(each)

    for tool in tools(ada, "?tools=all")["tools"]:
        assert tool["inputSchema"]["type"] == "object"
        walk(tool["inputSchema"])


@pytest.mark.parametrize(("asked", "agreed"), [("2024-11-05",) * 2, ("1999", "2025-11-25")])
def test_handshake_agrees_on_a_version(ada, asked, agreed):
    answer = ada.request("POST", "/mcp", json=message("initialize", protocolVersion=asked))
    assert answer.json()["result"]["protocolVersion"] == agreed


def test_notification_is_202_and_get_is_405_and_a_bad_key_401(ada, file_board):
    note = {"jsonrpc": "2.0", "method": "notifications/initialized"}
    answer = ada.request("POST", "/mcp", json=note)
    assert (answer.status_code, answer.content) == (202, b"")
    assert ada.request("GET", "/mcp").status_code == 405
    assert file_board.visitor().request("POST", "/mcp", json=note).status_code == 401
    ada.key += "0"
    assert ada.request("POST", "/mcp", json=message("tools/list")).status_code == 401


@pytest.mark.parametrize(
    ("method", "meta", "headers", "status", "code"),
    [
        ("tools/list", None, {}, 400, -32602),
        ("tools/list", META, {"Mcp-Method": "ping"}, 400, -32020),
        ("tools/list", dict.fromkeys(META, "2099"), {"MCP-Protocol-Version": "2099"}, 400, -32022),
        ("prompts/list", META, {}, 404, -32601),
    ],
)
def test_stateless_faults_have_their_codes(ada, method, meta, headers, status, code):
    headers = {"MCP-Protocol-Version": "2026-07-28", "Mcp-Method": method, **headers}
    answer = ada.request("POST", "/mcp", headers, json=message(method, _meta=meta))
    assert (answer.status_code, answer.json()["error"]["code"]) == (status, code)


@pytest.mark.parametrize(("body", "code"), [(b"{", -32700), (b"[]", -32600), (b"{}", -32600)])
def test_what_is_not_a_request_is_refused(ada, body, code):
    assert ada.request("POST", "/mcp", content=body).json()["error"]["code"] == code
