"""`fit` is called ten times or more at one line, for a step or two each time.

Keras sets up a loop over the data and its callbacks for every call. The cost is the time of those
calls that is not in their steps, without the first call, which traces.

In an attached process, its set-up is seen ten times or more, and takes longer than its steps.
Epochs of a step or two look the same, so the call must stand in a loop.
"""

from fitscope import units
from fitscope.findings.evidence.recorded_run import RecordedRun
from fitscope.findings.evidence.watched_process import WatchedProcess
from fitscope.findings.rule import NOTE_SHARE, Hit, Rule, describe_place
from fitscope.recording.measurements import CallSite

_FEWEST_CALLS = 10
_MOST_STEPS = 8
_TITLE = "fit is called in a loop, and most of each call is overhead"
_FIX = (
    "Call train_on_batch, which takes one step and sets nothing up. If the samples do not "
    "depend on each other's results, gather them into larger batches too."
)

RULE = Rule("fit-in-loop")


@RULE.on_recording
def check_recording(case: RecordedRun) -> Hit | None:
    sites = [
        e
        for e in case.run.evidence.call_sites or []
        if e.method == "fit" and e.count >= _FEWEST_CALLS
    ]
    hits = [hit for site in sites if (hit := _check_site(case, site))]
    return max(hits, key=lambda hit: hit.seconds or 0, default=None)


def _check_site(case: RecordedRun, site: CallSite) -> Hit | None:
    fits = {fit.fit for fit in case.run.fits if fit.place == site.place}
    epochs = [each for each in case.epochs if each.fit in fits and not each.warmup]
    if site.place is None or len(calls := {each.fit for each in epochs}) < _FEWEST_CALLS // 2:
        return None
    steps = sum(each.steps or 0 for each in epochs) / len(calls)
    parts = (each.breakdown for each in epochs)
    needed = sum(
        (e.step_seconds or 0) + (e.validation_seconds or 0) + (e.compile_seconds or 0)
        for e in parts
    ) / len(calls)
    each = ((site.seconds or 0) - (site.first_seconds or 0)) / (site.count - 1)
    if steps > _MOST_STEPS or needed > each / 2:
        return None
    return Hit(
        _TITLE,
        f"It was called {site.count:,} times at {describe_place(site.place)}, for "
        f"{units.plural(max(1, round(steps)), 'step')} each. A call takes {units.duration(each)}, "
        f"of which its steps take {units.duration(needed)}.",
        _FIX,
        seconds=(each - needed) * (site.count - 1),
        code="model.train_on_batch(x, y)",
        place=site.place,
        edit=case.script.on_batch(site.place, "fit", "train_on_batch")
        if round(steps) == 1
        else None,
    )


@RULE.on_watch
def check_watch(case: WatchedProcess) -> Hit | None:
    setup = next((e for e in case.recurring("set_up", _FEWEST_CALLS) if e.name == "fit"), None)
    if not (setup and setup.place and case.script.loops_at(setup.place)):
        return None
    if setup.seconds < max(NOTE_SHARE * case.seconds, case.seconds_in("step", "input")):
        return None
    return Hit(
        _TITLE,
        f"It was called again and again at {describe_place(setup.place)}. Setting those calls up "
        f"took {case.of_watch(setup.seconds)}.",
        _FIX,
        seconds=setup.seconds,
        code="model.train_on_batch(x, y)",
        place=setup.place,
    )
