"""Sends run ids to workers through Celery."""

import uuid
from pathlib import Path
from time import monotonic_ns
from typing import Any

from celery import Celery
from kombu.transport import filesystem
from kombu.utils.json import dumps

from fitscope.broker import RUN_TASK, celery_config, queue_name
from fitscope.settings import Settings


class _AtomicChannel(filesystem.Channel):
    def _put(self, queue: str, payload: dict[str, Any], **kwargs: Any) -> None:  # type: ignore[override]
        # kombu creates the file and then fills it, so a worker can take it while it is empty.
        name = f"{monotonic_ns() // 10**6}_{uuid.uuid4()}"
        draft = Path(self.data_folder_out, f"{name}.draft")
        draft.write_text(dumps(payload), encoding="utf-8")
        draft.rename(draft.with_name(f"{name}.{queue}.msg"))


class AtomicFilesystemTransport(filesystem.Transport):
    Channel = _AtomicChannel


class Publisher:
    def __init__(self, settings: Settings) -> None:
        self._celery = Celery("fitscope", set_as_current=False)
        self._celery.conf.update(celery_config(settings))
        if settings.broker_url is None:
            self._celery.conf.broker_transport = f"{__name__}:AtomicFilesystemTransport"

    def check(self) -> None:
        """Raises if the broker cannot be reached."""
        with self._celery.connection_for_write() as connection:
            connection.ensure_connection(max_retries=0)

    def offer(self, run_id: str, device_id: str) -> None:
        self._celery.send_task(RUN_TASK, args=(run_id,), queue=queue_name(device_id))

    def close(self) -> None:
        self._celery.close()
