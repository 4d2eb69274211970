import os
import zipfile

import pytest

from tallyboard.core.errors import TallyError
from tallyboard_infra import bundle
from tallyboard_infra.emulator.emulation import own_architecture

pytestmark = pytest.mark.deployed


def names(built):
    with zipfile.ZipFile(built.path) as archive:
        return archive.namelist()


def test_another_build_elsewhere_gives_the_same_bytes(bundles, tmp_path):
    umask = os.umask(0o077)
    try:
        again = bundle.build(tmp_path / "another place", own_architecture(), print)
    finally:
        os.umask(umask)
    assert [built.key for built in again.values()] == [built.key for built in bundles.values()]


def test_bundle_has_bytecode_for_every_module_and_nothing_of_the_users_side(bundles):
    members = set(names(bundles["api"]))
    for source in (name for name in members if name.endswith(".py")):
        folder, _, module = f"/{source}"[:-3].rpartition("/")
        assert f"{folder}/__pycache__/{module}.cpython-313.pyc"[1:] in members
    assert not [
        name for name in members if name.startswith(("sphinx", "tallyboard/tools/cli/", "bin/"))
    ]
    assert set(names(bundles["inbox"])) < members


def test_bundle_is_refused_past_the_limit(bundles, monkeypatch, tmp_path):
    monkeypatch.setattr(bundle, "MAX_UNZIPPED_BYTES", 2**20)
    with pytest.raises(TallyError, match="too big"):
        bundle.build(tmp_path / "home" / "bundles", own_architecture(), print)


def test_arm64_bundle_holds_only_arm64_libraries(tmp_path):
    built = bundle.build(tmp_path, "arm64", print)["api"]
    with zipfile.ZipFile(built.path) as archive:
        machines = {archive.read(name)[18] for name in archive.namelist() if name.endswith(".so")}
    assert machines == {183}  # ELF's number for AArch64.
