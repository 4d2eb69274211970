"""A deployment's secrets and settings, as SSM SecureStrings."""

import json
from collections.abc import Iterable, Mapping
from typing import Any, NamedTuple

from tallyboard.core.errors import TallyError
from tallyboard.core.settings import Settings, new_secret
from tallyboard.core.store.locations import describe_database, is_remote, with_token

# Each parameter that the stack pins, and its name in the template.
PINNED = {
    "db": "DbParameter",
    "operator_key": "OperatorKeyParameter",
    "secret": "SecretParameter",
    "settings": "SettingsParameter",
}
GENERATED = {"operator_key": "tbo_", "secret": "tbs_"}
ALL = (*PINNED, "urls")

# Settings that are about this machine, or have a parameter of their own.
NOT_DEPLOYED = {
    *("url", "key", "project", "home", "public_url", "inbox_url", "trusted_proxies"),
    *("console_url", "notify", "notify_cmd", "digest_at", "tracker_token"),
    *("backups", "backup_hours", "backups_kept"),
    *("model", "roster", "db", "db_token", *GENERATED),
}


class Stored(NamedTuple):
    value: str
    version: int


class Parameters:
    def __init__(self, ssm: Any, stack: str) -> None:
        self._ssm = ssm
        self.prefix = f"/tallyboard/{stack}/"

    def for_stack(self, versions: Mapping[str, int]) -> dict[str, str]:
        """The stack's parameters that pin these versions."""
        pins = {pin: f"{self.prefix}{name}:{versions[name]}" for name, pin in PINNED.items()}
        return pins | {"UrlsParameter": f"{self.prefix}urls"}

    def read(self, stack: Mapping[str, str] | None = None) -> dict[str, Stored]:
        """The latest of each, or the ones that a `stack`'s parameters pin."""
        names = [stack[pin] for pin in PINNED.values()] if stack else [self.prefix + x for x in ALL]
        found = self._ssm.get_parameters(Names=names, WithDecryption=True)["Parameters"]
        return {
            each["Name"].removeprefix(self.prefix): Stored(each["Value"], each["Version"])
            for each in found
        }

    def earlier(self, name: str, version: int) -> list[str]:
        """The values that came before that version."""
        history = self._ssm.get_paginator("get_parameter_history")
        pages = history.paginate(Name=self.prefix + name, WithDecryption=True)
        return list(pages.search(f"Parameters[?Version < `{version}`].Value"))

    def write(self, name: str, value: str) -> int:
        put = self._ssm.put_parameter(
            Name=self.prefix + name, Value=value, Type="SecureString", Overwrite=True
        )
        return int(put["Version"])

    def delete(self, names: Iterable[str]) -> None:
        self._ssm.delete_parameters(Names=[self.prefix + name for name in names])


def wanted_values(
    settings: Settings, stored: Mapping[str, Stored], rotate: Iterable[str] = ()
) -> dict[str, str]:
    """What the pinned parameters should hold: what they do now, unless the user says otherwise."""
    now = {name: each.value for name, each in stored.items()}
    database = settings.db if is_remote(settings.db) else now.get("db", settings.db)
    if "db" in now and database == describe_database(now["db"]):
        database = now["db"]  # Naming the same database again does not drop its token.
    given = settings.model_dump(exclude=NOT_DEPLOYED, exclude_unset=True)
    values = {
        "db": with_token(database, settings.db_token),
        "settings": json.dumps(json.loads(now.get("settings", "{}")) | given, sort_keys=True),
    }
    for name, prefix in GENERATED.items():
        own, kept = getattr(settings, name), now.get(name)
        if name in rotate:
            values[name] = own if own not in (None, kept) else new_secret(prefix)
        elif own and kept and own != kept:
            raise TallyError(
                "CONFLICT",
                f"TALLY_{name.upper()} differs from the deployed one. Unset it to keep that, or "
                f"add --rotate {name.replace('_', '-')} to replace it.",
            )
        else:
            values[name] = kept or own or new_secret(prefix)
    return values


def urls_value(api_url: str, inbox_url: str) -> str:
    return json.dumps({"public_url": api_url, "inbox_url": inbox_url})


def as_settings(values: Mapping[str, str], local: Settings) -> Settings:
    """The settings that a function gets from these values."""
    groups = json.loads(values["settings"]) | json.loads(values.get("urls", "{}"))
    secrets = {name: values[name] for name in ("db", *GENERATED)}
    known = {name: value for name, value in groups.items() if name in Settings.model_fields}
    return Settings.model_validate({"home": local.home, **secrets, **known})
