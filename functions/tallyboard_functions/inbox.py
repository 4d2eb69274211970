"""The `inbox` function. It has a URL of its own, so that visitors cannot use up the API's share."""

import sys

from tallyboard.api.web.app import create_app
from tallyboard.api.web.documents import DOCUMENTS
from tallyboard.board.inbox.visiting import visit_inbox
from tallyboard_functions.bridge import FunctionUrl
from tallyboard_functions.cold_start import open_board

FEW_DOCUMENTS = {path: DOCUMENTS[path] for path in ("/robots.txt", "/healthz")}

handler = FunctionUrl(
    lambda: create_app(open_board(), [visit_inbox], FEW_DOCUMENTS, log=sys.stdout, with_mcp=False)
)
