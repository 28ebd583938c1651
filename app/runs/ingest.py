"""The one write path: stores a batch of a run's events, exactly once."""

import math
import time
from collections import defaultdict
from contextlib import suppress
from functools import partial
from typing import Any

from sqlalchemy import insert
from sqlalchemy.orm import Session

from fitscope.app.access.people import Person
from fitscope.app.context import Context
from fitscope.app.http.problems import NotFoundError
from fitscope.app.live.hub import NewsType
from fitscope.app.notifications import due
from fitscope.app.queue import lifecycle, resumed_runs
from fitscope.app.runs import local_runs, script_lines
from fitscope.app.runs.run_queries import find_attempt
from fitscope.app.runs.sample_intake import SampleIntake
from fitscope.app.search import search_text
from fitscope.app.store import epoch_rows, series
from fitscope.app.store.tables import AttemptRow, FitRow, OutputRow, RunRow
from fitscope.notifications.troubles import find_troubles
from fitscope.recording import events
from fitscope.recording.measurements import Epoch, Fit
from fitscope.recording.protocol import EventBatch, Receipt, StopReason
from fitscope.recording.values import on_the_calendar
from fitscope.runs.fold import DEVICE_FIELDS, RunDetails, RunState
from fitscope.runs.headline import Headline
from fitscope.runs.series import Series
from fitscope.schemas import MeasuredEpoch

_MOST_ANNOUNCED_EPOCHS = 100
_MOST_ANNOUNCED_SAMPLES = 500
_WITH_THEIR_OWN_NEWS = {"sample", "epoch", "output", "end"}

_SEARCHED = {"begin", "environment", "config", "labels"}
_OF_A_LOCAL_RUN = (*DEVICE_FIELDS, "name", "tags", "note")
_Numbered = list[tuple[int, Any]]


def receive(
    context: Context, run_id: str, number: int, batch: EventBatch, sender: Person
) -> Receipt:
    gone = Receipt(received=0, stop="superseded", deleted=True)
    with context.database.write() as session:
        run: RunRow | None
        try:
            run = lifecycle.lock_run(session, run_id)
        except NotFoundError:
            run = (
                local_runs.admit(context, session, run_id, batch, sender.name)
                if number == 1
                else None
            )
        if run is None or (attempt := find_attempt(session, run, number)) is None:
            return gone
        sender.require_recorder(run.source, run.owner, attempt.claimed_by)
        resumed_runs.revive(context, session, run, attempt)
        if number == run.attempt:
            run.heard_at = time.time()
        if batch.after <= attempt.received:  # Otherwise the receipt sends the sender back.
            _Intake(context, session, run, attempt).store(batch)
        stop, pause = _stop_reason(run, attempt), context.pacing.run_pause_seconds
        return Receipt(received=attempt.received, stop=stop, pause_seconds=pause)


def give_up(context: Context, run_id: str, unless_heard_since: float) -> None:
    """End the attempt of a worker that has stopped renewing its lease."""
    with context.database.write() as session, suppress(NotFoundError):
        run = lifecycle.lock_run(session, run_id)
        attempt = find_attempt(session, run, run.attempt)
        heard_at = run.heard_at or 0
        if attempt and run.status == "running" and heard_at < unless_heard_since:
            silent = "its worker" if run.source == "queue" else "its process"
            end = events.EndEvent(
                type="end",
                time=heard_at,
                status="failed",
                kind="interrupted",
                message=f"The run was interrupted: {silent} stopped answering.",
            )
            _Intake(context, session, run, attempt).store(EventBatch(after=0), end)
            run.given_up_at = time.time()


def _stop_reason(run: RunRow, attempt: AttemptRow) -> StopReason | None:
    if run.cancel_requested:
        return "cancelled"
    return None if attempt.status == "running" else "superseded"


def _by_server_clock(event: events.Event, offset_seconds: float | None) -> events.Event:
    if offset_seconds:
        event.time = on_the_calendar(event.time + offset_seconds)
        if isinstance(event, events.EpochEvent) and event.started_at:
            event.started_at = on_the_calendar(event.started_at + offset_seconds)
    return event


def _for_viewers(new: Series) -> dict[str, list[float | None]]:
    return new.thin(_MOST_ANNOUNCED_SAMPLES).to_columns()


class _Intake:
    """Loads a run's state, folds one batch into it, and writes each table once."""

    def __init__(
        self, context: Context, session: Session, run: RunRow, attempt: AttemptRow
    ) -> None:
        self._context, self._session, self._run, self._attempt = context, session, run, attempt
        self._is_current = attempt.number == run.attempt
        self._state = RunState(
            {name: getattr(run, name) for name in ("job_id", "script", "origin", *_OF_A_LOCAL_RUN)},
            Headline(**run.live) if self._is_current else Headline(),
            RunDetails.model_validate(attempt, from_attributes=True),
        )

    def store(self, batch: EventBatch, end: events.EndEvent | None = None) -> None:
        known = find_troubles(self._state, is_trial=self._run.trial)
        new, samples = self._fold(batch)
        kinds = set(new)
        end = new["end"][-1][1] if new["end"] else end
        self._store_series(samples, new["progress"])
        self._store_fits(new["fit"])
        self._store_epochs(new["epoch"])
        self._store_output(new["output"])
        for _, profile in new["script_profile"][-1:]:
            script_lines.store_profile(self._session, self._attempt.key, profile)
        for _, source in new["source"]:
            script_lines.store_source(self._session, self._attempt.key, source)
        for _, config in new["config"]:
            script_lines.store_config(self._session, self._attempt.key, config)
        device_before = self._run.device_kind
        if new["build"] and self._is_current:  # Building its environment is none of a run's time.
            self._run.started_at = new["build"][-1][1].time
        self._store_state(has_ended=end is not None or self._attempt.status != "running")
        if kinds & _SEARCHED or device_before != self._run.device_kind:
            search_text.refresh(self._session, [self._run])
        if self._is_current and (kinds or samples or end):
            self._run.judged_by = None
        if kinds - _WITH_THEIR_OWN_NEWS:
            self._announce("progress", progress=self._state.headline.progress)
        if kinds & {"evidence", "script_profile", "config", "logged"}:
            self._announce("evidence")
        self._tell(new["told"], known)
        if end:
            lifecycle.end_attempt(self._context, self._session, self._run, self._attempt, end)

    def _fold(self, batch: EventBatch) -> tuple[defaultdict[str, _Numbered], Series]:
        """Returns what had not arrived before: the events by their type, and the samples."""
        received, offset = self._attempt.received, self._attempt.clock_offset_seconds
        intake = SampleIntake(self._state.headline, batch.samples, received)
        new: defaultdict[str, _Numbered] = defaultdict(list)
        for number, event in batch.events:
            if number > received:
                received = number
                intake.take_packed(before=number)
                self._state.take(_by_server_clock(event, offset))
                new[event.type].append((number, event))
                if isinstance(event, events.SampleEvent):
                    intake.keep_event(event)
        intake.take_packed(before=math.inf)
        self._attempt.received = max([received, *batch.samples.numbers[-1:]])
        if samples := intake.to_series(offset):
            self._state.details.timeline.reach(float(samples.time[-1]))
        return new, samples

    def _tell(self, claims: list[tuple[int, events.ToldEvent]], known: list[str]) -> None:
        run, state = self._run, self._state
        if claims and run.source != "queue":
            run.told = run.told | {each.about: each.destinations for _, each in claims}
        found = [each for each in find_troubles(state, is_trial=run.trial) if each not in known]
        if found and self._is_current:
            at = state.details.timeline.latest_at
            due.note_troubles(self._context, self._session, run, found, at)

    def _store_state(self, *, has_ended: bool) -> None:
        run, attempt, headline = self._run, self._attempt, self._state.headline
        attempt.assign(self._state.details.model_dump())
        run.origin = self._state.fields["origin"]
        if run.source != "queue":  # With a device id, it keeps timed runs off that device.
            run.assign({name: self._state.fields[name] for name in _OF_A_LOCAL_RUN})
            attempt.device_id = run.device_id
        if self._is_current:
            if headline.is_stale(final=has_ended):
                metrics_of = partial(epoch_rows.last_metrics, self._session, attempt.key)
                headline.summarise(epoch_rows.timings(self._session, attempt.key), metrics_of)
            run.live = headline.model_dump(exclude_defaults=True)

    def _store_series(
        self, samples: Series, reports: list[tuple[int, events.ProgressEvent]]
    ) -> None:
        steps = [
            (each.time, each.model_dump(include={"step_seconds", "step_max_seconds"}))
            for _, each in reports
            if each.step_seconds is not None
        ]
        key = self._attempt.key
        streams = {series.run_samples(key): samples, series.run_steps(key): Series.from_rows(steps)}
        additions = {stream: new for stream, new in streams.items() if new}
        series.append(self._session, additions)
        for new in additions.values():
            self._announce("samples", columns=partial(_for_viewers, new))

    def _store_fits(self, fits: list[tuple[int, Fit]]) -> None:
        for number, latest in {fit.fit: fit for _, fit in fits}.items():
            row = FitRow(attempt_key=self._attempt.key, fit=number)
            row.description = latest.model_dump(include=set(Fit.model_fields))
            self._session.merge(row)

    def _store_epochs(self, epochs: list[tuple[int, Epoch]]) -> None:
        if epochs:
            epoch_rows.add(self._session, self._attempt.key, epochs)
        for _, epoch in epochs[-_MOST_ANNOUNCED_EPOCHS:]:
            self._announce("epoch", epoch=MeasuredEpoch(**epoch.model_dump()))

    def _store_output(self, output: list[tuple[int, events.OutputEvent]]) -> None:
        if rows := [{"event": number, "text": each.text} for number, each in output if each.text]:
            self._session.execute(insert(OutputRow).values(attempt_key=self._attempt.key), rows)
        if output:
            self._attempt.pending_output = output[-1][1].pending
            self._announce("output")

    def _announce(self, news_type: NewsType, **fields: Any) -> None:
        if self._is_current:
            names = {"run_id": self._run.id, "job_id": self._run.job_id}
            self._context.hub.announce(self._session, news_type, **names, **fields)
