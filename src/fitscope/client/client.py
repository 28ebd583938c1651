"""`fitscope.Client`."""

import os
import sys
import time
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import nullcontext
from pathlib import Path
from typing import Any, Literal, Self, TypeVar
from urllib.parse import quote

import httpx
from pydantic import BaseModel

from fitscope.client.table import Table
from fitscope.comparison import ComparedRuns, Comparison, WholeJob
from fitscope.connection import Connection, ServerError, refusal
from fitscope.errors import FitscopeError
from fitscope.probe.outbox.labels import LONGEST_NAME
from fitscope.recording.axes import BY_FIELD
from fitscope.recording.labels import Origin
from fitscope.recording.overrides import Constant, JobKind
from fitscope.recording.script_profile import SourceFile
from fitscope.schemas import (
    ACTIVE,
    Device,
    Job,
    NewToken,
    Output,
    Page,
    Role,
    Run,
    RunBrief,
    Status,
    Storage,
    Token,
    Workload,
)
from fitscope.settings import load_settings
from fitscope.terminal import plain
from fitscope.workloads import built_ins, limits

Model = TypeVar("Model", bound=BaseModel)
Followed = TypeVar("Followed", Job, RunBrief)

_POLL_SECONDS = 0.5
_OUTAGE_SECONDS = 60
_MOST_POINTS = 10_000_000


class Client:
    """Talks to a fitscope server. Failures raise `FitscopeError`, with the server's own message.

        with fitscope.Client() as client:
            job = client.follow(client.submit("train.py", batch_sizes=[32, 256], epochs=3))
            frame = client.epochs(job.runs[0]).to_dataframe()

    Without arguments it uses FITSCOPE_URL and FITSCOPE_TOKEN, or else this machine's own server.
    """

    def __init__(
        self, url: str | None = None, token: str | None = None, *, timeout_seconds: float = 60
    ) -> None:
        settings = load_settings(url=url, token=token)
        self._connection = Connection.from_settings(settings, timeout_seconds)
        self._home = settings.home
        self.url = self._connection.url

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        self._connection.close()

    def devices(self) -> list[Device]:
        return list(self._list("/devices", Page[Device]))

    def workloads(self) -> list[Workload]:
        return list(self._list("/workloads", Page[Workload]))

    def upload(self, path: str | os.PathLike[str]) -> Workload:
        """A script, a notebook, a project as a folder or a zip, a saved model or an `.npz`."""
        path = Path(path).expanduser()
        if os.path.isdir(path):
            return self._upload_folder(path)[0]
        try:
            with path.open("rb") as file:
                _check_upload(path.name, os.fstat(file.fileno()).st_size)
                return self._call("POST", "/scripts", Workload, files={"file": (path.name, file)})
        except OSError as error:
            raise FitscopeError(f"Cannot read {path}: {error.strerror}.") from None

    def explain(self, log: str | bytes, *, name: str = "") -> Run:
        """Import console output, or the bytes of a file or a notebook, as a run."""
        content = log.encode(errors="replace") if isinstance(log, str) else log
        return self._call("POST", "/logs", Run, content=content, params={"name": name})

    def submit(
        self,
        workload: str | os.PathLike[str] | Workload,
        *,
        kind: JobKind | None = None,
        devices: Sequence[str] | str | None = None,
        epochs: int | None = None,
        repeats: int | None = None,
        parameters: Mapping[str, Constant] | None = None,
        args: Sequence[str] | str | None = None,
        entry: str | None = None,
        data: str | os.PathLike[str] | Workload | None = None,
        environment: str | os.PathLike[str] | None = None,
        data_folder: str | os.PathLike[str] | None = None,
        name: str | None = None,
        tags: Sequence[str] | str | None = None,
        note: str | None = None,
        time_limit_seconds: float | None = None,
        trial: bool | None = None,
        vary: Mapping[str, Sequence[Constant]] | str | None = None,
        quick: bool | None = None,
        profile: bool | None = None,
        fit: int | None = None,
        budget_seconds: float | None = None,
        base: str | None = None,
        candidate: str | None = None,
        fail_slower_percent: float | str | None = None,
        metric: str | None = None,
        deadline_seconds: float | str | None = None,
        rollout_steps: int | None = None,
        sequence_length: int | None = None,
        seconds_per_way: float | None = None,
        on_worker: bool = False,
        idempotency_key: str | None = None,
        **axes: Iterable[Constant] | Constant | None,
    ) -> Job:
        """Queue a job. `workload` and `data` are ids, or files here, which are uploaded.

        A folder goes without what git ignores. `environment` and `data_folder` are the worker's.
        Each axis is a keyword with the values to compare, such as `batch_sizes=[32, 256]`.
        With `on_worker`, `workload` is the absolute path of a script on the worker's own disk.
        The same `idempotency_key` and request give the same job again.
        """
        if unknown := sorted(axes.keys() - BY_FIELD):
            raise TypeError(
                f"submit() got an unexpected keyword argument {unknown[0]!r}. "
                f"The axes are {', '.join(BY_FIELD)}."
            )
        if on_worker and (isinstance(workload, Workload) or not os.path.isabs(workload)):
            raise FitscopeError("A script on a worker's disk needs its absolute path.")
        if _as_folder(data):
            message = (
                "This takes an .npz for a model. For a folder on the worker, use --data-folder."
            )
            raise ServerError(f"data: {message}", 422, {"data": message})
        origin = None
        if not on_worker and (folder := _as_folder(workload)):
            workload, origin = self._upload_folder(folder)
        request = {
            "workload": str(workload) if on_worker else self._id_of_upload(workload),
            "kind": kind,
            "devices": devices,
            **{field: _as_text(values) for field, values in axes.items()},
            "vary": {k: list(v) for k, v in vary.items()} if isinstance(vary, Mapping) else vary,
            "quick": quick,
            "profile": profile,
            "fit": fit,
            "epochs": epochs,
            "repeats": repeats,
            "parameters": parameters and dict(parameters),
            "args": args,
            "entry": entry,
            "data": None if data is None else self._id_of_upload(data),
            "environment": environment and os.fspath(environment),
            "data_folder": data_folder and os.fspath(data_folder),
            "name": (name or "").strip() or (origin and (origin.project or "")[:LONGEST_NAME]),
            "tags": tags,
            "note": note,
            "origin": origin and origin.model_dump(exclude_none=True),
            "time_limit_seconds": time_limit_seconds,
            "trial": trial,
            "budget_seconds": budget_seconds,
            "base": base,
            "candidate": candidate,
            "fail_slower_percent": fail_slower_percent,
            "metric": metric,
            "deadline_seconds": deadline_seconds,
            "rollout_steps": rollout_steps,
            "sequence_length": sequence_length,
            "seconds_per_way": seconds_per_way,
        }
        given = {field: value for field, value in request.items() if value is not None}
        key = {"Idempotency-Key": quote(idempotency_key)} if idempotency_key else {}
        return self._call("POST", "/jobs", Job, json=given, headers=key)

    def time_model(self, run: RunBrief | str, **options: Any) -> Job:
        """Queue a latency job on the model that a run trained. Options are as for `submit`."""
        return self._call("POST", f"{_address('runs', run)}/latency", Job, json=options)

    def job(self, job: str | Job) -> Job:
        return self._call("GET", _address("jobs", job), Job)

    def run(self, run: str | RunBrief) -> Run:
        return self._call("GET", _address("runs", run), Run)

    def find(self, item: str | Job | RunBrief) -> Job | Run:
        """The job or the run with that id, as it is now."""
        if isinstance(item, RunBrief):
            return self.run(item)
        try:
            return self.job(item)
        except ServerError as error:
            if error.status != 404 or isinstance(item, Job):
                raise
        try:
            return self.run(item)
        except ServerError as error:
            if error.status == 404:
                raise ServerError(f"There is no job or run “{item}”.", 404) from None
            raise

    def jobs(self, *, search: str = "", status: Status | None = None) -> Iterator[Job]:
        """Newest first. Pages are fetched as they are needed."""
        return self._list("/jobs", Page[Job], q=search, status=status or "")

    def runs(self, *, search: str = "", status: Status | None = None) -> Iterator[RunBrief]:
        """Newest first, without their epochs."""
        return self._list("/runs", Page[RunBrief], q=search, status=status or "", view="brief")

    def follow(
        self, job: str | Job, *, progress: bool = True, timeout_seconds: float | None = None
    ) -> Job:
        """Wait for a job to end, whether or not it succeeds. It rides out a server's restart."""
        return self._wait(lambda: self.job(job), progress, timeout_seconds)

    def follow_run(
        self, run: str | RunBrief, *, progress: bool = True, timeout_seconds: float | None = None
    ) -> Run:
        def fetch() -> RunBrief:
            return self._call("GET", _address("runs", run), RunBrief, params={"view": "brief"})

        return self.run(self._wait(fetch, progress, timeout_seconds))

    def cancel(self, item: str | Job | RunBrief) -> Job | Run:
        """Cancel a job or one run. What is running takes up to two seconds to stop."""
        found = self.find(item)
        if isinstance(found, Job):
            return self._call("POST", f"{_address('jobs', found)}/cancel", Job)
        return self._call("POST", f"{_address('runs', found)}/cancel", Run)

    def label(
        self,
        item: str | Job | RunBrief,
        *,
        name: str | None = None,
        tags: Iterable[str] | str | None = None,
        note: str | None = None,
    ) -> Job | Run:
        """Change what a job or a run is found by. `tags` replace those that it has."""
        listed = tags if tags is None or isinstance(tags, str) else list(tags)
        labels = {"name": name, "tags": listed, "note": note}
        given = {field: value for field, value in labels.items() if value is not None}
        if isinstance(found := self.find(item), Job):
            return self._call("PATCH", _address("jobs", found), Job, json=given)
        return self._call("PATCH", _address("runs", found), Run, json=given)

    def comparison(self, job: str | Job) -> Comparison:
        return self._call("GET", f"{_address('jobs', job)}/comparison", Comparison)

    def markdown(self, job: str | Job) -> str:
        """The result of a job of the kind prove, for a pull request."""
        return self._connection.request("GET", f"{_address('jobs', job)}/markdown").text

    def whole_job(self, job: str | Job) -> WholeJob:
        """With its runs' epochs, and its comparison."""
        return self._call("GET", _address("jobs", job), WholeJob, params={"view": "full"})

    def compare(self, *items: str | Job | RunBrief) -> ComparedRuns:
        """Any jobs and runs, side by side. The first is the baseline."""
        return ComparedRuns.model_validate_json(self.export_comparison(*items, form="json"))

    def export_comparison(
        self, *items: str | Job | RunBrief, form: Literal["html", "csv", "json"] = "html"
    ) -> str:
        query = {"id": [item if isinstance(item, str) else item.id for item in items]}
        return self._connection.request("GET", f"/comparison/report.{form}", params=query).text

    def export_report(self, run: str | RunBrief) -> str:
        """The run as one self-contained HTML page."""
        return self._connection.request("GET", f"{_address('runs', run)}/report").text

    def epochs(self, run: str | RunBrief) -> Table:
        return Table.of_epochs(self.run(run).epochs)

    def samples(self, run: str | RunBrief, *, points: int | None = None) -> Table:
        """Every sample of up to 23 days, or at most `points` rows that keep the peaks."""
        path, query = f"{_address('runs', run)}/samples", {"points": points or _MOST_POINTS}
        return Table(self._connection.request("GET", path, params=query).json())

    def output(self, run: str | RunBrief) -> str:
        """What the script printed."""
        path, pieces = f"{_address('runs', run)}/output", [Output(text="", next="0", more=True)]
        while pieces[-1].more:
            pieces.append(self._call("GET", path, Output, params={"cursor": pieces[-1].next}))
        return "".join(piece.text for piece in pieces) + pieces[-1].pending

    def sources(self, run: str | RunBrief) -> list[SourceFile]:
        """The user's files that ran, with secrets masked."""
        return list(self._list(f"{_address('runs', run)}/sources", Page[SourceFile]))

    def download(self, run: str | RunBrief, folder: str | os.PathLike[str]) -> list[Path]:
        """Save the files that a run wrote. It refuses to replace any that exist."""
        root = Path(folder).expanduser().resolve()
        targets = {file.path: (root / file.path).resolve() for file in self.run(run).files}
        for target in targets.values():
            if target.exists() or root not in target.parents:
                raise FitscopeError(f"Will not write {target}. Choose an empty folder.")
        for name, target in targets.items():
            self._save(f"{_address('runs', run)}/files/{quote(name)}", target)
        return list(targets.values())

    def tokens(self) -> list[Token]:
        return list(self._list("/tokens", Page[Token]))

    def create_token(self, name: str, role: Role) -> NewToken:
        return self._call("POST", "/tokens", NewToken, json={"name": name, "role": role})

    def revoke_token(self, name: str) -> None:
        self._connection.request("DELETE", _address("tokens", name))

    def drain(self, host: str, *, wait: bool = False) -> list[Device]:
        """The machine finishes the runs that it has, and takes no more. Returns its devices."""
        found = self._call("POST", f"{_address('hosts', host)}/drain", Page[Device]).items
        while wait and any(device.run_id for device in found):
            time.sleep(1)
            found = [device for device in self.devices() if device.host == host]
        return found

    def resume(self, host: str) -> list[Device]:
        return self._call("POST", f"{_address('hosts', host)}/resume", Page[Device]).items

    def storage(self) -> Storage:
        return self._call("GET", "/storage", Storage)

    def _call(self, method: str, path: str, model: type[Model], **options: Any) -> Model:
        return self._connection.parse(self._connection.request(method, path, **options), model)

    def _list(self, path: str, model: type[Page[Model]], **query: str) -> Iterator[Model]:
        while True:
            page = self._call("GET", path, model, params=query)
            yield from page.items
            if page.next is None:
                return
            query["cursor"] = page.next

    def _upload_folder(self, folder: Path) -> tuple[Workload, Origin]:
        from fitscope.client.packing import archive, choosing

        try:
            choice = choosing.choose_files(folder.resolve(), self._home.resolve())
            with archive.zipped(choice) as path:
                print(*map(plain, choice.describe()), sep="\n", file=sys.stderr)
                return self.upload(path), archive.find_origin(choice)
        except OSError as error:
            raise FitscopeError(
                f"Cannot pack {error.filename or folder}: {error.strerror}."
            ) from None

    def _id_of_upload(self, source: str | os.PathLike[str] | Workload) -> str:
        if isinstance(source, Workload):
            return source.id
        is_id = isinstance(source, str) and not {".", "/"} & set(source)
        return str(source) if is_id else self.upload(source).id

    def _wait(
        self, fetch: Callable[[], Followed], progress: bool, timeout_seconds: float | None
    ) -> Followed:
        from fitscope.client.progress import progress_display

        began = heard_at = time.monotonic()
        item = fetch()
        with progress_display() if progress else nullcontext(lambda _: None) as show:
            show(item)
            while item.status in ACTIVE:
                if timeout_seconds is not None and time.monotonic() - began > timeout_seconds:
                    raise TimeoutError(f"{item.id} is still {item.status}.")
                time.sleep(_POLL_SECONDS)
                try:
                    item, heard_at = fetch(), time.monotonic()
                except ServerError as error:
                    if not error.may_pass or time.monotonic() - heard_at > _OUTAGE_SECONDS:
                        raise
                show(item)
        return item

    def _save(self, path: str, target: Path) -> None:
        draft = target.with_name(f".{target.name[:200]}.part")
        try:
            target.parent.mkdir(parents=True, exist_ok=True)
            with self._connection.http.stream("GET", path) as response, draft.open("wb") as file:
                if not response.is_success:
                    response.read()
                    raise refusal(response)
                file.writelines(response.iter_bytes())
            draft.replace(target)
        except httpx.HTTPError as error:
            raise self._connection.unreachable(error) from error
        except OSError as error:
            raise FitscopeError(f"Cannot write {target}: {error.strerror}.") from None
        finally:
            if draft.is_file():
                draft.unlink()


def _as_folder(source: str | os.PathLike[str] | Workload | None) -> Path | None:
    """A built-in workload's id is never taken for a folder that has that name."""
    if not source or isinstance(source, Workload) or source in built_ins():
        return None
    return Path(path) if os.path.isdir(path := os.path.expanduser(source)) else None


def _as_text(values: object) -> str | None:
    """NumPy's integers cannot be sent as they are."""
    if isinstance(values, Iterable) and not isinstance(values, str):
        return " ".join(map(str, values))
    return None if values is None else str(values)


def _address(kind: str, item: str | Job | RunBrief) -> str:
    item_id = item.strip() if isinstance(item, str) else item.id
    return f"/{kind}/{quote(item_id, safe='').replace('.', '%2E') or '%20'}"


def _check_upload(name: str, size_bytes: int) -> None:
    """The server's refusal would be heard only after the whole file was sent."""
    kind = limits.kind_of(name.strip())
    if kind is None:
        raise ServerError(f"Upload {limits.KINDS_IN_WORDS}, not “{name}”.", 422)
    if size_bytes > limits.MAX_BYTES[kind]:
        raise ServerError(f"{name}: {limits.too_large(kind)}", 413)
