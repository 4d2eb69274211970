"""What can be found wrong with a region or a database before anything is made."""

from botocore.exceptions import ClientError

from tallyboard.core.errors import TallyError
from tallyboard.core.store.batch import Batch
from tallyboard.core.store.driver import StatementFailed
from tallyboard.core.store.store import Store
from tallyboard_infra.account import Account, step

NEEDED = "fts5_source_id(), vector_distance_cos(vector8('[1]'), vector8('[1]'))"


def check_region(account: Account) -> None:
    """Asks for a function's URL. That there is no such function is a good answer."""
    with step(f"reach Lambda in {account.region}"):
        try:
            account.client("lambda").get_function_url_config(FunctionName=f"{account.stack}-api")
        except ClientError as error:
            said, cure = str(error), "Choose another with --region."
            if "service control policy" in said:
                cause = f"This account's policies do not allow Lambda in {account.region}."
                cure = "It may be held to one region. Give that one with --region."
            elif "Unable to determine service/operation name" in said or "UnknownOperation" in said:
                cause = f"The region {account.region} has no Lambda function URLs."
            else:
                return
            raise TallyError("INVALID_BODY", f"{cause} {cure}") from None


def check_engine(store: Store, name: str) -> None:
    batch = Batch()
    batch.select(f"SELECT {NEEDED}")
    try:
        store.execute(batch)
    except StatementFailed as failure:
        raise TallyError(
            "INVALID_BODY",
            f"{name} is not a libSQL database with full-text search and vectors ({failure}). On "
            "Turso, create a libSQL database, and not one on its newer engine.",
        ) from None
