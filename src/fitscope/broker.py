"""The Celery configuration that the server and the workers must agree on."""

import secrets
from typing import Any

from fitscope.credentials import read_or_make
from fitscope.settings import Settings

RUN_TASK = "fitscope.run"


def queue_name(device_id: str) -> str:
    return f"fitscope-{device_id}"


def broker_identity(settings: Settings) -> str:
    """A worker whose broker is not the server's would look ready, and never hear of a run."""
    if settings.broker_url:
        return "redis"
    return read_or_make(settings, "broker-id", f"folder-{secrets.token_hex(8)}")


def celery_config(settings: Settings) -> dict[str, Any]:
    """A message is only a hint to claim a run, so it is acknowledged early and may be lost."""
    return {
        "broker_url": settings.broker_url or "filesystem://localhost",
        "broker_transport_options": _transport_options(settings),
        "broker_connection_retry_on_startup": True,
        "broker_connection_max_retries": None,
        "broker_channel_error_retry": True,
        "task_ignore_result": True,
        "task_publish_retry": False,
        "worker_prefetch_multiplier": 1,
        "worker_enable_remote_control": False,
        # It cancels only what is acknowledged late, so no run. Without it Celery warns of that.
        "worker_cancel_long_running_tasks_on_connection_loss": True,
    }


def _transport_options(settings: Settings) -> dict[str, Any]:
    if settings.broker_url:
        return {"socket_connect_timeout": 3, "socket_timeout": 10, "max_retries": 0}
    messages = str(settings.make_folder("broker", "messages"))
    return {
        "data_folder_in": messages,
        "data_folder_out": messages,
        "control_folder": str(settings.make_folder("broker", "control")),
        "polling_interval": 0.1,
    }
