"""The typed client for a fitscope server."""

from fitscope.client.client import Client
from fitscope.client.table import Table
from fitscope.connection import ServerError

__all__ = ["Client", "ServerError", "Table"]
