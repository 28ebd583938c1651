"""Five common questions, each answered by one job on a built-in workload."""

from dataclasses import dataclass, field
from typing import Any

from fastapi import APIRouter, Response
from sqlalchemy.orm import Session

from fitscope.app import devices
from fitscope.app.access.people import Asker
from fitscope.app.context import AppContext
from fitscope.app.pages.rendering import see
from fitscope.app.problems import NotFoundError, quoted
from fitscope.app.queue import planning
from fitscope.app.queue.request import JobRequest
from fitscope.schemas import Job

router = APIRouter()


@dataclass(frozen=True)
class Example:
    question: str
    does: str
    request: dict[str, Any] = field(default_factory=dict)
    compares_devices: bool = False


EXAMPLES = {
    "masked-rnn": Example(
        "Why does my CPU beat my GPU?",
        "Times a small RNN on each kind of device, at three batch sizes.",
        {"batch_sizes": [32, 256, 1024], "epochs": 5, "repeats": 3},
        compares_devices=True,
    ),
    "tabular-mlp": Example(
        "Keras lists my GPU, so why does training crawl?",
        "Tries a larger batch, and more steps per execution, on a classifier.",
        {"batch_sizes": [10, 256], "steps_per_execution": [1, 32], "epochs": 3, "repeats": 3},
    ),
    "lstm-forecast": Example(
        "Can my model predict in real time?",
        "Times each way to call a forecaster, against a deadline of 20 ms.",
        {"kind": "latency", "deadline_seconds": 0.02},
        compares_devices=True,
    ),
    "char-lstm": Example(
        "Why is my GPU's load 0%?",
        "Trains a large LSTM at batch size 1, and says what holds it back.",
    ),
    "cifar-cnn": Example(
        "Is my epoch time normal?",
        "Times a few steps of the classic CIFAR-10 convnet, and projects its 200 epochs.",
        {"parameters": {"full_size": True, "epochs": 200}, "quick": True},
    ),
}


def why_no_gpu(session: Session, job: Job) -> str | None:
    """For an example, whose question is about a GPU, where there is none to answer it on."""
    example = EXAMPLES.get(job.workload or "")
    if example is None or job.name != example.question:
        return None
    found = devices.list_devices(session)
    if any(each.kind == "gpu" for each in found):
        return None
    return next((each.gpu_note for each in found if each.gpu_note), None)


@router.post("/examples/{workload}")
def start_example(context: AppContext, person: Asker, workload: str) -> Response:
    if (example := EXAMPLES.get(workload)) is None:
        raise NotFoundError(f"There is no example {quoted(workload)}.")
    with context.database.read() as session:
        kinds = sorted({each.kind for each in devices.list_devices(session) if each.online})
    request = JobRequest(
        workload=workload,
        name=example.question,
        devices=[*kinds] if example.compares_devices else [],
        **example.request,
    )
    return see(f"/jobs/{planning.submit(context, request, person.name)}")
