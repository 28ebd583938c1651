"""Workloads: built-in scripts, uploads and scripts on a worker's disk, all used the same way."""

from fitscope.app.workloads.catalogue import (
    find,
    find_at_entry,
    is_path,
    list_built_in,
    list_recent,
    list_uploaded,
    locate_content,
)
from fitscope.app.workloads.uploads import add, delete, hold

__all__ = [
    "add",
    "delete",
    "find",
    "find_at_entry",
    "hold",
    "is_path",
    "list_built_in",
    "list_recent",
    "list_uploaded",
    "locate_content",
]
