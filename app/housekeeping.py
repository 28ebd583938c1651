"""What can wait, and must not hold up the queue: stored findings, old samples, and the disk."""

import time

from fitscope.app.background_thread import Service
from fitscope.app.context import Context
from fitscope.app.devices import device_queries
from fitscope.app.jobs import answers_cache
from fitscope.app.notifications import due
from fitscope.app.runs import retention
from fitscope.app.runs.findings_cache import Judging

_TIDY_SECONDS = 60


class Housekeeping(Service):
    failure = "Cannot store findings or thin old samples"
    first_pause_seconds = 1  # The first page comes first.

    def __init__(self, context: Context) -> None:
        super().__init__()
        self._context = context
        self._judging = Judging(context)
        self._tidied_at = 0.0

    def tick(self) -> None:
        self._context.files.room.hold_ballast()
        self._judging.catch_up()
        answers_cache.catch_up(self._context)
        if time.time() - self._tidied_at > _TIDY_SECONDS:
            self._context.files.kept.forget_old()
            device_queries.forget_old_samples(self._context)
            due.forget_old(self._context)
            if not retention.thin_some(self._context):
                self._tidied_at = time.time()
