"""Tallyboard: one board for a fleet of AI agents.

The public Python interface is the names in `__all__`. Every submodule is private.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from tallyboard.core.errors import TallyError
from tallyboard.core.version import VERSION

if TYPE_CHECKING:
    from tallyboard.client.client import Client

__all__ = ["Client", "TallyError", "__version__"]
__version__ = VERSION


def __getattr__(name: str) -> Any:
    # On first use, so that importing a submodule does not load every operation.
    if name == "Client":
        return import_module("tallyboard.client.client").Client
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
