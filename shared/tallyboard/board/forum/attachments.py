"""A post's attachments: new artifacts, or ones that the board has."""

from typing import Annotated, Any, Self

from pydantic import BeforeValidator, Field, model_validator

from tallyboard.board.tasks import artifacts
from tallyboard.core.kernel.batches import WriteBatch, json_array, json_object
from tallyboard.core.kernel.fields import Request, Sha256, Title, to_json
from tallyboard.core.store.guards import finds_none, refuse

MAX_ATTACHMENTS = 20


class Attach(Request):
    content: str | None = None
    encoding: artifacts.Encoding = "utf-8"
    sha256: Sha256 | None = None
    name: Title | None = None

    @model_validator(mode="after")
    def _has_one_source(self) -> Self:
        if (self.content is None) == (self.sha256 is None):
            raise ValueError("needs either `content` or the `sha256` of a stored artifact")
        return self


def _from_hash(value: Any) -> Any:
    return {"sha256": value} if isinstance(value, str) else value


Attachments = Annotated[
    list[Annotated[Attach, BeforeValidator(_from_hash, json_schema_input_type=Attach | str)]],
    Field(max_length=MAX_ATTACHMENTS),
]

_HASH = "json_extract(a.value, '$.sha256')"
_SIZE = f"(SELECT length(content) FROM artifact WHERE sha256 = {_HASH})"
_MISSING = f"SELECT {_HASH} FROM json_each(:attachments) a WHERE {_SIZE} IS NULL"
ARE_STORED = finds_none(
    _MISSING,
    refuse("NOT_FOUND", "`attachments`: there is no artifact {detail}. Send its `content`."),
)
LISTED = json_array(
    json_object(sha256=_HASH, name="json_extract(a.value, '$.name')", size=_SIZE),
    "FROM json_each(:attachments) a",
)


def store_attachments(batch: WriteBatch, attachments: list[Attach]) -> str:
    """Returns the SQL of the list that the post keeps."""
    if not attachments:
        return "'[]'"
    named = []
    for attachment in attachments:
        sha256 = attachment.sha256
        if attachment.content is not None:
            limit = artifacts.MAX_ARTIFACT_BYTES
            data = artifacts.decode(attachment.content, attachment.encoding, limit)
            sha256 = artifacts.store_bytes(batch, data)
        named.append({"sha256": sha256, "name": attachment.name})
    batch.bind(attachments=to_json(named))
    batch.require(ARE_STORED)
    return LISTED
