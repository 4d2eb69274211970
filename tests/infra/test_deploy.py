import json
import zipfile

import pytest
from botocore.client import BaseClient
from botocore.exceptions import ClientError

from tallyboard.core.errors import TallyError
from tallyboard.core.store import schema
from tallyboard_infra import bundle, preflight, stack
from tests.support.boards import ACCEPTANCE
from tests.support.cloud import Cloud
from tests.support.commands import tally
from tests.support.sqld import free_port

pytestmark = [
    pytest.mark.deployed,
    pytest.mark.filterwarnings("ignore:Tried to parse AWS", "ignore::ResourceWarning"),
]

TOKEN = "the-token-of-the-database"


@pytest.fixture
def cloud(bundles, server, cleanup, tmp_path, monkeypatch):
    monkeypatch.setenv("TALLY_DB", server.url("pipeline"))
    monkeypatch.setenv("TALLY_DB_TOKEN", TOKEN)
    return cleanup.enter_context(Cloud(tmp_path, monkeypatch))


def operator(cloud, method, path, key=None, **fields):
    headers = {"Authorization": f"Bearer {key or cloud.secrets()['operator_key']['Value']}"}
    return cloud.http.request(method, cloud.url("api") + path, headers=headers, json=fields or None)


def state(cloud):
    events = cloud.cloudformation.describe_stack_events(StackName="tallyboard")["StackEvents"]
    return cloud.parameters(), cloud.secrets(), cloud.objects(), len(events)


def landing_page(cloud):
    return cloud.s3.get_object(Bucket=cloud.parameters()["SiteBucketName"], Key="index.html")[
        "Body"
    ]


def next_version(monkeypatch, bundles, tmp_path, files):
    """Make `tally deploy` ship bundles that have these files besides."""
    changed = {}
    for name, built in bundles.items():
        (path := tmp_path / built.path.name).write_bytes(built.path.read_bytes())
        with zipfile.ZipFile(path, "a") as archive:
            for member, text in files.items():
                archive.writestr(member, text)
        changed[name] = bundle.Bundle(path)
    monkeypatch.setattr(bundle, "build", lambda *_: changed)


def test_deploy_then_redeploy_then_destroy(cloud, server, monkeypatch, open_board):
    assert "Add Api (AWS::Lambda::Function)" in tally("deploy", "--dry-run").out
    assert (cloud.secrets(), cloud.s3.list_buckets()["Buckets"]) == ({}, [])
    assert cloud.cloudformation.list_stacks()["StackSummaries"] == []
    assert "tally migrate" in tally("doctor", code=1).out

    first = tally("deploy", "--registration", "open", "--inbox-concurrency", 5)
    assert all(cloud.url(name) in first.out for name in ("api", "inbox"))
    assert "tallyboard: create complete" in first.err
    [inbox_call] = [each for each in cloud.requests if each.url.path == "/v1/inbox"]
    assert list(inbox_call.headers) == ["host"]
    caps = [
        cloud.lambda_.get_function_concurrency(FunctionName=f"tallyboard-{name}")
        for name in ("api", "inbox")
    ]
    assert [cap.get("ReservedConcurrentExecutions") for cap in caps] == [None, 5]

    task = {"title": "On the page", "acceptance": ACCEPTANCE, "visibility": "public"}
    assert cloud.sweep()["published"] is False
    assert operator(cloud, "POST", "/v1/tasks", **task).status_code == 201
    assert [cloud.sweep()["published"] for _ in range(2)] == [True, False]
    page = landing_page(cloud).read().decode()
    assert all(text in page for text in ("On the page", cloud.url("inbox"), "Registration is open"))

    secrets = cloud.secrets()
    assert {each["Type"] for each in secrets.values()} == {"SecureString"}
    visible = [
        first.out,
        first.err,
        cloud.log(),
        cloud.parameters(),
        cloud.lambda_.list_functions(),
    ]
    visible.append(cloud.cloudformation.get_template(StackName="tallyboard"))
    for secret in TOKEN, secrets["operator_key"]["Value"], secrets["secret"]["Value"]:
        assert secret not in repr(visible)

    before = state(cloud)
    for name in "TALLY_DB", "TALLY_DB_TOKEN":
        monkeypatch.delenv(name)
    assert "--move-database" in tally("deploy", "--db", server.url("http"), code=1).err
    monkeypatch.setenv("AWS_REGION", "eu-west-1")
    assert tally("deploy", "--dry-run").out == "Nothing would change.\n"
    assert tally("deploy").out == first.out
    assert "Set ApiConcurrency to 9" in tally("deploy", "--dry-run", "--api-concurrency", 9).out
    assert state(cloud) == before

    assert "Delete the stack tallyboard" in tally("destroy", stdin=b"n\n", code=1).err
    assert state(cloud) == before
    tally("destroy", stdin=b"y\n")
    assert cloud.lambda_.list_functions()["Functions"] == cloud.s3.list_buckets()["Buckets"] == []
    assert cloud.secrets()["secret"] == secrets["secret"]
    assert "the operator key" in tally("destroy", "--delete-secrets", stdin=b"n\n", code=1).err
    assert tally("destroy", "--yes", "--delete-secrets").out.startswith("Deleted its secrets")
    assert cloud.secrets() == {}
    assert open_board(server.url()).operator.task(1)["title"] == "On the page"


def test_upgrade_migrates_under_the_old_version_then_replaces_it(
    cloud, bundles, monkeypatch, tmp_path
):
    tally("deploy")
    operator(cloud, "POST", "/v1/tasks", title="Kept", draft=True)
    old, secrets, code = cloud.parameters(), cloud.secrets(), schema.code_version()
    script = f"-- oldest code: {code}\nCREATE TABLE later (value);\n"
    added = {f"tallyboard/core/store/migrations/{code + 1:04}_later.sql": script}
    next_version(monkeypatch, bundles, tmp_path, added)
    released = schema.migrations()

    monkeypatch.setattr(
        schema,
        "migrations",
        lambda: (*released, schema.Migration(code + 1, "later", code + 1, script)),
    )
    assert "would stop the deployed one" in tally("deploy", code=1).err
    monkeypatch.setattr(
        schema, "migrations", lambda: (*released, schema.Migration(code + 1, "later", code, script))
    )

    def fail(*_):
        raise TallyError("CONFLICT", "The stack ended UPDATE_ROLLBACK_COMPLETE. Api: no room.")

    with monkeypatch.context() as patched:
        patched.setattr(stack.Stack, "execute", fail)
        said = tally("deploy", "--rotate", "operator-key", code=1).err
    assert all(text in said for text in ("Applied migration", "no room", "still serving"))
    old_key = secrets["operator_key"]["Value"]
    assert cloud.secrets()["operator_key"]["Value"] == old_key
    assert (
        operator(cloud, "POST", "/v1/tasks", old_key, title="More", draft=True).status_code == 201
    )

    tally("deploy")
    assert cloud.parameters()["ApiBundle"] != old["ApiBundle"]
    assert operator(cloud, "GET", "/v1/tasks/1", old_key).json()["task"]["title"] == "Kept"


@pytest.mark.parametrize(
    ("broken", "part"), [("mangum/__init__", "API"), ("tallyboard_functions/sweep", "sweep")]
)
def test_version_that_fails_its_live_check_is_rolled_back(
    cloud, bundles, monkeypatch, tmp_path, broken, part
):
    tally("deploy")
    old = cloud.parameters()
    next_version(monkeypatch, bundles, tmp_path, {f"{broken}.abi3.so": "Not a library"})
    said = tally("deploy", code=1).err
    assert all(text in said for text in (f"The {part} failed its check", "serving again"))
    assert cloud.parameters() == old
    assert operator(cloud, "GET", "/v1/me").status_code == 200


def test_operator_key_changes_only_when_it_is_rotated(cloud, monkeypatch, tmp_path):
    tally("deploy")
    before = cloud.secrets()
    monkeypatch.setenv("TALLY_OPERATOR_KEY", new := "a-new-key-for-the-operator-to-hold")
    assert "--rotate operator-key" in tally("deploy", code=1).err
    tally("deploy", "--rotate", "operator-key")
    assert operator(cloud, "GET", "/v1/me", new).status_code == 200
    assert operator(cloud, "GET", "/v1/me", before["operator_key"]["Value"]).status_code == 401
    assert cloud.secrets()["secret"] == before["secret"]
    assert [path.read_text() for path in (tmp_path / "home" / "keys").iterdir()] == [f"{new}\n"]
    monkeypatch.setenv("TALLY_OPERATOR_KEY", before["operator_key"]["Value"])
    assert "has been replaced" in tally("deploy", "--rotate", "operator-key", code=1).err


def test_rotating_the_secret_moves_the_ledger_to_its_new_key(cloud):
    tally("deploy")
    key = cloud.secrets()["operator_key"]["Value"]
    before = operator(cloud, "GET", "/v1/ledger/checkpoint", key).json()["verifier_key"]
    tally("deploy", "--rotate", "secret")
    after = operator(cloud, "GET", "/v1/ledger/checkpoint", key).json()["verifier_key"]
    assert operator(cloud, "GET", "/ledger-keys.txt", key).text.split() == [after, before]


def test_what_is_wrong_is_named_before_anything_is_made(cloud, monkeypatch):
    assert "local file" in tally("deploy", "--db", "board.db", code=1).err
    down = f"http://127.0.0.1:{free_port()}"
    assert f"Cannot use {down}" in tally("deploy", "--db", down, code=1).err
    assert "could not be found" in tally("deploy", "--profile", "missing", code=1).err
    theirs = json.dumps({"Resources": {"Queue": {"Type": "AWS::SQS::Queue"}}})
    cloud.cloudformation.create_stack(StackName="theirs", TemplateBody=theirs)
    for command in ["deploy"], ["destroy", "--yes"]:
        assert "not a Tallyboard" in tally(*command, "--stack", "theirs", code=1).err
    for name in "AWS_ACCESS_KEY_ID", "AWS_SECRET_ACCESS_KEY":
        monkeypatch.delenv(name)
    assert "AWS credentials" in tally("deploy", code=1).err
    assert (cloud.secrets(), cloud.s3.list_buckets()["Buckets"]) == ({}, [])


def test_account_that_cloudfront_refuses_gets_a_board_and_can_add_the_site_later(
    cloud, monkeypatch
):
    execute, refusals = stack.Stack.execute, []

    def refuse_a_site(self, change_set):
        if not refusals:
            refusals.append(change_set)
            cloud.cloudformation.delete_stack(StackName="tallyboard")
            reason = "Your account must be verified before you can add new CloudFront resources."
            raise TallyError("CONFLICT", f"The stack ended ROLLBACK_COMPLETE. Site: {reason}")
        execute(self, change_set)

    monkeypatch.setattr(stack.Stack, "execute", refuse_a_site)
    first = tally("deploy")
    assert "tally deploy --site" in first.err
    assert "cloudfront.net" not in first.out
    assert "<html" in cloud.http.get(f"{cloud.url('api')}/").text
    tally("deploy")
    assert cloud.parameters()["WithSite"] == "false"
    assert "cloudfront.net" in tally("deploy", "--site").out


@pytest.mark.parametrize(
    ("answer", "said"),
    [
        ("with an explicit deny in a service control policy", "held to one region"),
        ("Unable to determine service/operation name to be authorized", "no Lambda function URLs"),
    ],
)
def test_region_that_will_not_do_is_named_first(cloud, monkeypatch, answer, said):
    call = BaseClient._make_api_call

    def refuse_lambda(client, operation, fields):
        if operation == "GetFunctionUrlConfig":
            error = {"Code": "AccessDeniedException", "Message": answer}
            raise ClientError({"Error": error}, operation)
        return call(client, operation, fields)

    monkeypatch.setattr(BaseClient, "_make_api_call", refuse_lambda)
    assert said in tally("deploy", code=1).err
    assert (cloud.secrets(), cloud.s3.list_buckets()["Buckets"]) == ({}, [])


def test_database_without_libsqls_functions_is_named(file_board):
    with pytest.raises(TallyError, match="not a libSQL database"):
        preflight.check_engine(file_board.store, "It")
