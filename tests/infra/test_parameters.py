import json

from tallyboard.core.settings import Settings
from tallyboard_infra.parameters import wanted_values


def test_settings_that_name_this_machines_files_are_not_deployed():
    local = Settings.load(db="libsql://db.test", roster="lanes.toml", model="here", name="Ours")
    local = local.model_copy(update={"tracker_token": "private", "notify": "ntfy://private"})
    assert json.loads(wanted_values(local, {})["settings"]) == {"name": "Ours"}
