"""The Celery worker of one device. Its one task takes a run's id, claims the run and does it."""

import logging
import os
import signal
import sys
import threading
import warnings

from celery import Celery, signals

from fitscope.broker import RUN_TASK, celery_config, queue_name
from fitscope.connection import Connection, ServerError
from fitscope.interpreter import find_interpreter
from fitscope.logging_setup import configure_logging, log_event
from fitscope.probe.outbox.run_priority import claim_for_run
from fitscope.processes import when_parent_ends
from fitscope.recording.protocol import Assignment, Claim
from fitscope.settings import load_settings
from fitscope.worker.attempt import WorkerContext, do_attempt
from fitscope.worker.confinement.confiner import Confiner
from fitscope.worker.files.carry_over import JobFolders
from fitscope.worker.process.launcher import Launcher

logger = logging.getLogger("fitscope.worker.consumer")  # It runs as __main__.

_LAST_WORDS_SECONDS = 4


def main(device_id: str, gpu_uuid: str | None) -> None:
    settings = load_settings()
    configure_logging(settings)
    signals.setup_logging.connect(lambda **_: None, weak=False)  # Or Celery sets up its own.
    stopping = threading.Event()
    connection = Connection.from_settings(settings, timeout_seconds=5)
    other_python = find_interpreter(settings.python)
    launcher = Launcher(gpu_uuid, settings.make_folder("logs") / f"{device_id}.log", other_python)
    confiner = Confiner(settings)
    job_folders = JobFolders(settings.make_folder("carried").resolve() / device_id)
    context = WorkerContext(
        settings, connection, launcher, device_id, gpu_uuid, stopping, confiner, job_folders
    )
    celery = Celery("fitscope")
    celery.conf.update(celery_config(settings))

    @celery.task(name=RUN_TASK)
    def take_run(run_id: str) -> None:
        if stopping.is_set():
            return
        try:
            claim = Claim(device_id=device_id)
            assignment = connection.post(f"/runs/{run_id}/claim", claim, Assignment)
        except ServerError as error:
            logger.info("Did not get run %s: %s", run_id, error)  # It is offered again if need be.
        else:
            log_event(
                logger, "Took a run", run_id=run_id, attempt=assignment.attempt, device_id=device_id
            )
            with claim_for_run(settings.home):
                do_attempt(context, assignment)

    def give_up() -> None:
        stopping.set()
        os.kill(os.getpid(), signal.SIGTERM)
        # Celery can wait for ever for a broker that has gone, and no parent is left to kill it.
        threading.Event().wait(_LAST_WORDS_SECONDS)
        os._exit(1)

    signals.worker_shutting_down.connect(lambda **_: stopping.set(), weak=False)
    when_parent_ends(give_up)
    # Celery's advice to root is a flag that fitscope does not have.
    warnings.filterwarnings("ignore", message="You're running the worker with superuser")
    try:
        celery.Worker(
            hostname=f"{device_id}@fitscope",
            queues=[queue_name(device_id)],
            pool_cls="solo",
            concurrency=1,
            use_eventloop=False,  # Which goes deaf for good if Redis dies during a task.
            loglevel="WARNING",
            quiet=True,
            without_gossip=True,
            without_mingle=True,
            without_heartbeat=True,
        ).start()
    finally:
        launcher.close()
        job_folders.close()


if __name__ == "__main__":
    main(sys.argv[1], sys.argv[2] or None)
