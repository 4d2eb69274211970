"""Putting the emulator together: moto for SSM and S3, the functions, their fronts, the schedule."""

import logging
import platform
import signal
import sys
import threading
import zipfile
from collections.abc import Callable, Iterator
from contextlib import ExitStack, closing, contextmanager
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import boto3
from botocore.config import Config
from moto.server import ThreadedMotoServer

from tallyboard.core.backup.upgrading import upgrade
from tallyboard.core.errors import TallyError
from tallyboard.core.kernel.board import Board
from tallyboard.core.settings import Settings
from tallyboard.core.store.locations import describe_database, is_remote
from tallyboard_functions.static_site import publish_site
from tallyboard_infra import bundle, template, toolchain
from tallyboard_infra.emulator.events import schedule_event, through_function_url
from tallyboard_infra.emulator.front import Front, from_bucket
from tallyboard_infra.emulator.instances import FunctionFailed, Installed, Pool
from tallyboard_infra.parameters import Parameters, as_settings, urls_value, wanted_values

STACK = "emulated"
SITE_BUCKET = "emulated-site"
REGION = "us-east-1"
ARCHITECTURES = {"x86_64": "x86_64", "aarch64": "arm64"}

Say = Callable[[str], None]


class LocalAws:
    """A moto server. Nothing that uses it sees the user's own credentials."""

    def __init__(self) -> None:
        logging.getLogger("werkzeug").setLevel(logging.ERROR)
        self._server = ThreadedMotoServer("127.0.0.1", 0, verbose=False)
        self._server.start()
        self.url = f"http://127.0.0.1:{self._server.get_host_and_port()[1]}"
        self.environment = {
            "AWS_ENDPOINT_URL": self.url,
            "AWS_REGION": REGION,
            "AWS_DEFAULT_REGION": REGION,
            "AWS_ACCESS_KEY_ID": "emulated",
            "AWS_SECRET_ACCESS_KEY": "emulated",
            "AWS_EC2_METADATA_DISABLED": "true",
            "AWS_CONFIG_FILE": "/dev/null",
            "AWS_SHARED_CREDENTIALS_FILE": "/dev/null",
        }

    def client(self, service: str) -> Any:
        session = boto3.Session("emulated", "emulated", region_name=REGION)
        return session.client(service, endpoint_url=self.url, config=Config(proxies={}))

    def close(self) -> None:
        self._server.stop()


def own_architecture() -> str:
    if sys.platform != "linux" or platform.machine() not in ARCHITECTURES:
        raise TallyError("UNAVAILABLE", "The bundles run only on Linux. Use `tally serve` here.")
    return ARCHITECTURES[platform.machine()]


def install_runtime(folder: Path) -> Path:
    toolchain.install("runtime.txt", folder, own_architecture())
    toolchain.compile_bytecode(folder)
    return folder


@contextmanager
def installed_functions(
    settings: Settings, aws: LocalAws, urls: str, say: Say
) -> Iterator[dict[str, Installed]]:
    """Do what `tally deploy` does, with folders for Lambda. Yields the functions, by name."""
    bundles = bundle.build(settings.home / "bundles", own_architecture(), say, settings.model)
    if not is_remote(settings.db):  # The functions run in another folder.
        settings = settings.model_copy(update={"db": str(Path(settings.db).expanduser().resolve())})
    values = wanted_values(settings.with_local_secrets(), {}) | {"urls": urls}
    ssm, s3 = Parameters(aws.client("ssm"), STACK), aws.client("s3")
    versions = {name: ssm.write(name, value) for name, value in values.items()}
    s3.create_bucket(Bucket=SITE_BUCKET)
    with closing(Board.open(as_settings(values, settings))) as board:
        upgrade(board.store, board.settings.db)
        publish_site(s3, SITE_BUCKET, board, board.settings.public_url or "")

    parameters = ssm.for_stack(versions)
    parameters |= {"ApiBundle": "api", "InboxBundle": "inbox", "SiteBucketName": SITE_BUCKET}
    with TemporaryDirectory(prefix="tally-emulate-") as folder:
        runtime = install_runtime(Path(folder, "runtime"))
        for name, built in bundles.items():
            with zipfile.ZipFile(built.path) as archive:
                archive.extractall(Path(folder, name))
        functions = {
            name: template.function(name.capitalize(), STACK, parameters)
            for name in ("api", "inbox", "sweep")
        }
        yield {
            name: Installed(function, Path(folder, function.bundle), runtime, aws.environment)
            for name, function in functions.items()
        }


def emulate(
    settings: Settings,
    port: int,
    instances: int,
    recycle_every: int | None,
    sweep_seconds: float,
    say: Say,
) -> None:
    """Serve until SIGINT or SIGTERM. The functions' logs go to standard error."""
    with ExitStack() as stack:
        signal.signal(signal.SIGTERM, lambda *_: sys.exit(0))
        api, inbox, site = (
            stack.enter_context(closing(Front(port and port + offset, settings)))
            for offset in range(3)
        )
        aws = stack.enter_context(closing(LocalAws()))
        urls = urls_value(api.url, inbox.url)
        pools = {
            name: stack.enter_context(
                closing(Pool(installed, instances, recycle_every, sys.stderr.fileno()))
            )
            for name, installed in stack.enter_context(
                installed_functions(settings, aws, urls, say)
            ).items()
        }
        api.serve(partial(through_function_url, pools["api"]))
        inbox.serve(partial(through_function_url, pools["inbox"]))
        site.serve(partial(from_bucket, aws.client("s3"), SITE_BUCKET))

        def recycle(*_: object) -> None:
            for pool in pools.values():
                pool.recycle()

        signal.signal(signal.SIGHUP, recycle)
        print(
            f"API       {api.url}\nInbox     {inbox.url}/v1/inbox\nSite      {site.url}\n"
            f"Database  {describe_database(settings.db)}\n\n"
            f"Try: tally --url {api.url} register NAME --operator",
            flush=True,
        )
        _keep_schedule(pools["sweep"], sweep_seconds, say)


def _keep_schedule(sweep: Pool, seconds: float, say: Say) -> None:
    never = threading.Event()
    try:
        while not never.wait(seconds or None):
            try:
                sweep.invoke(schedule_event())
            except FunctionFailed as failure:
                say(f"The sweep failed: {failure}")
    except KeyboardInterrupt:
        return
