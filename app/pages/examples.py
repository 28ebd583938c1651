"""Five common questions, each answered by one job on a built-in workload."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

from fastapi import APIRouter, Response

from fitscope.app.access.people import Asker
from fitscope.app.context import AppContext
from fitscope.app.devices import device_queries
from fitscope.app.http.problems import NotFoundError
from fitscope.app.jobs import queueing
from fitscope.app.pages import example_answers
from fitscope.app.pages.rendering import see
from fitscope.comparison import ComparedRuns
from fitscope.errors import quoted
from fitscope.jobs.request import JobRequest
from fitscope.schemas import ACTIVE, Device, Job

router = APIRouter()


@dataclass(frozen=True)
class Example:
    question: str
    does: str
    answer: Callable[[example_answers.Measured], example_answers.Answer | None]
    request: dict[str, Any] = field(default_factory=dict)
    compares_devices: bool = False


EXAMPLES = {
    "masked-rnn": Example(
        "Why does my CPU beat my GPU?",
        "Times a small RNN on each kind of device, at three batch sizes.",
        example_answers.cpu_against_gpu,
        {"batch_sizes": [32, 256, 1024], "epochs": 5, "repeats": 3},
        compares_devices=True,
    ),
    "tabular-mlp": Example(
        "Keras lists my GPU, so why does training crawl?",
        "Tries a larger batch, and more steps per execution, on a classifier.",
        example_answers.why_it_crawls,
        {"batch_sizes": [10, 256], "steps_per_execution": [1, 32], "epochs": 3, "repeats": 3},
    ),
    "lstm-forecast": Example(
        "Can my model predict in real time?",
        "Times each way to call a forecaster, against a deadline of 20 ms.",
        example_answers.in_real_time,
        {"kind": "latency", "deadline_seconds": 0.02},
        compares_devices=True,
    ),
    "char-lstm": Example(
        "Why is my GPU's load 0%?",
        "Trains a large LSTM at batch size 1, and says what holds it back.",
        example_answers.why_no_load,
    ),
    "cifar-cnn": Example(
        "Is my epoch time normal?",
        "Times a few steps of the classic CIFAR-10 convnet, and projects its 200 epochs.",
        example_answers.is_it_normal,
        {"parameters": {"full_size": True, "epochs": 200}, "quick": True},
    ),
}


def answer(job: Job, compared: ComparedRuns | None) -> example_answers.Answer | None:
    """For an example that has ended with something measured, the answer to its question."""
    example = _example_of(job)
    if example is None or job.status in ACTIVE or job.status == "cancelled":
        return None
    if not any(run.status == "succeeded" for run in job.runs):
        return None
    runs, comparison = (compared.runs, compared.comparison) if compared else ([], None)
    return example.answer(example_answers.Measured(job, runs, comparison))


def why_no_gpu(job: Job, found: list[Device]) -> str | None:
    """For an example, whose question is about a GPU, where there is none to answer it on."""
    if _example_of(job) is None or any(each.kind == "gpu" for each in found):
        return None
    return next((each.gpu_note for each in found if each.gpu_note), None)


def _example_of(job: Job) -> Example | None:
    """A tuning of an example keeps its name, but asks something else."""
    example = EXAMPLES.get(job.workload or "")
    asked = job.request.get("name"), job.kind  # The job may have been renamed since.
    if example and asked == (example.question, example.request.get("kind", "train")):
        return example
    return None


@router.post("/examples/{workload}")
def start_example(context: AppContext, person: Asker, workload: str) -> Response:
    if (example := EXAMPLES.get(workload)) is None:
        raise NotFoundError(f"There is no example {quoted(workload)}.")
    with context.database.read() as session:
        kinds = sorted(device_queries.usable_kinds(session))
    request = JobRequest(
        workload=workload,
        name=example.question,
        devices=[*kinds] if example.compares_devices else [],
        **example.request,
    )
    return see(f"/jobs/{queueing.submit(context, request, person.name)}")
