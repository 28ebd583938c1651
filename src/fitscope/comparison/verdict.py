"""What the cells say about devices and batch sizes, claiming only what the intervals allow."""

from collections import defaultdict
from collections.abc import Callable, Hashable, Iterable, Iterator, Sequence
from typing import Literal

from fitscope import units
from fitscope.comparison.cells import (
    Group,
    describe_disturbed,
    faster_by,
    fastest_first,
    list_labels,
)
from fitscope.comparison.ratio_text import WHEN_QUIET, compare_speed, describe_settings, times
from fitscope.comparison.statistics import Ratio
from fitscope.recording.values import Record

LITTLE_GAIN = 1.10
"""A batch size gains little when it raises throughput by less than this."""
_SURELY_LITTLE_GAIN = 1.25


class FastestDevice(Record):
    batch_size: int | None
    device: str | None
    """The id or kind of the leader. Null when it is not clearly faster than the runner-up."""
    leader: str
    runner_up: str
    ratio: Ratio


class Crossover(Record):
    device: str
    outcome: Literal["always", "overtakes", "never", "unclear"]
    """Whether the GPU is faster than the CPU, over the batch sizes that were tried."""
    batch_size: int | None = None
    """The GPU is clearly faster than the CPU at this batch size and every larger one."""
    text: str


class Knee(Record):
    line: str
    batch_size: int | None
    """The smallest batch size that no larger one beats by 10%. Null if throughput still rose."""
    ratio: Ratio
    """The best larger size's throughput over this one's, or else the last two sizes' ratio."""
    text: str


class LargestFit(Record):
    line: str
    batch_size: int | None
    out_of_memory_at: int | None
    """Null when every size that was tried fits."""


class Lead(Record):
    """The ratio that the summary gives. Both are labels of configurations."""

    leader: str
    other: str
    ratio: Ratio


class Verdict(Record):
    fastest: str | None = None
    """The label of the configuration that is clearly ahead of every other, if one is."""
    lead: Lead | None = None
    fastest_devices: list[FastestDevice] = []
    crossovers: list[Crossover] = []
    knees: list[Knee] = []
    largest_fits: list[LargestFit] = []
    sentences: list[str] = []
    """The verdict in words. The first is the comparison's `summary`."""


def judge(groups: Sequence[Group]) -> Verdict:
    verdict = Verdict()
    ranked = fastest_first(groups)
    sentences = list(_rank(ranked, groups, verdict))
    # A value of the script's own makes another model, whose answers may be quite different.
    models = _split(groups, lambda group: (group.side, *_own_settings(group)))
    for of_model in models:
        own = _own_settings(of_model[0])
        is_varied = any(_own_settings(other[0]) != own for other in models)
        prefix = f"With {units.join(own)}: " if own and is_varied else ""
        # These set each device's best against the others', and a disturbed cell may be that best.
        whole = [] if describe_disturbed(of_model) else of_model
        crossovers, devices = list(_crossovers(whole)), list(_fastest_devices(whole))
        about_devices = [*(each.text for each in crossovers), *_describe_devices(devices)]
        sentences += [prefix + text for text in about_devices]
        verdict.crossovers += crossovers
        verdict.fastest_devices += devices
        for of_device in _split(of_model, lambda group: group.cell.device):
            best = next(iter(fastest_first(of_device)), of_device[0])
            for line in _split((g for g in of_device if g.cell.batch_size), lambda g: g.cell.line):
                verdict.knees += _knee(line) if line[0].cell.line == best.cell.line else []
                verdict.largest_fits += _largest_fit(line)
    sentences += [each.text for each in verdict.knees]
    if sum(group.is_sound for group in groups) > 1 and (why := describe_disturbed(groups)):
        verdict.fastest = None  # One of those may be faster still.
        if sentences:
            sentences[0] = f"Among the undisturbed configurations: {sentences[0]}"
            sentences.insert(1, f"The others have no verdict, because {why}. {WHEN_QUIET}")
        else:
            sentences = [f"There is no verdict, because {why}. {WHEN_QUIET}"]
    if sentences or any(fit.out_of_memory_at for fit in verdict.largest_fits):
        verdict.sentences = [*sentences, *_describe_fits(verdict.largest_fits)]
    return verdict


def _own_settings(group: Group) -> list[str]:
    settings = group.cell.settings.items()
    return describe_settings({name: v for name, v in settings if name.startswith("script:")})


def _split(groups: Iterable[Group], key: Callable[[Group], Hashable]) -> list[list[Group]]:
    parts: dict[Hashable, list[Group]] = defaultdict(list)
    for group in groups:
        parts[key(group)].append(group)
    return list(parts.values())


def _rank(ranked: list[Group], groups: Sequence[Group], verdict: Verdict) -> Iterator[str]:
    if len(ranked) < 2:
        return
    best, *others = ranked
    leads = [(other, ratio) for other in others if (ratio := faster_by(best, other))]
    level = [(other, ratio) for other, ratio in leads if ratio.outcome != "faster"]
    if not leads:
        return
    if len(level) == len(leads):
        last, ratio = leads[-1]
        verdict.lead = Lead(leader=best.cell.label, other=last.cell.label, ratio=ratio)
        advice = " Use three repeats or more." if ratio.outcome == "too_few_repeats" else ""
        yield compare_speed(best.cell.quoted, ratio, last.cell.quoted) + advice
        return
    beaten = [(other, ratio) for other, ratio in leads if ratio.outcome == "faster"]
    baseline = next(group for group in groups if group.is_ranked)
    other, ratio = next((pair for pair in beaten if pair[0] is baseline), beaten[-1])
    verdict.lead = Lead(leader=best.cell.label, other=other.cell.label, ratio=ratio)
    pace = f"{units.duration(best.cell.epoch_seconds)} per epoch"
    if best.cell.samples_per_second:
        pace = f"{units.number(best.cell.samples_per_second)} samples per second"
    pace += " (projected)" if best.cell.projected else ""
    verdict.fastest = None if level else best.cell.label
    yield (
        f"{best.cell.quoted} is {'among the fastest' if level else 'the fastest'}, at {pace}. "
        + compare_speed("It", ratio, other.cell.quoted)
    )
    if level:
        names = list_labels(other for other, _ in level)
        if any(ratio.outcome == "too_few_repeats" for _, ratio in level):
            yield f"There are too few repeats to tell whether it is faster than {names}."
        else:
            yield f"It is not clearly faster than {names}."


def _best_by_size(groups: Iterable[Group]) -> dict[int | None, list[Group]]:
    """At each batch size, each device's best cell, fastest first."""
    by_size = {}
    for of_size in _split(groups, lambda group: group.cell.batch_size):
        best = _split(fastest_first(of_size), lambda group: group.cell.device)
        by_size[of_size[0].cell.batch_size] = [of_device[0] for of_device in best]
    return dict(sorted(by_size.items(), key=lambda item: item[0] or 0))


def _fastest_devices(groups: list[Group]) -> Iterator[FastestDevice]:
    for size, best in _best_by_size(groups).items():
        if len(best) > 1 and (ratio := faster_by(best[0], best[1])):
            yield FastestDevice(
                batch_size=size,
                device=best[0].cell.device if ratio.outcome == "faster" else None,
                leader=best[0].cell.device_label,
                runner_up=best[1].cell.device_label,
                ratio=ratio,
            )


def _describe_devices(found: list[FastestDevice]) -> Iterator[str]:
    sizes: dict[str, list[str]] = defaultdict(list)
    for each in found:
        if each.batch_size:
            winner = f"{each.leader} is the fastest device"
            sizes[winner if each.device else "no device is clearly fastest"].append(
                f"{each.batch_size:,}"
            )
    if sum(map(len, sizes.values())) > 1:
        yield " ".join(f"At batch size {units.join(at)}, {winner}." for winner, at in sizes.items())


def _crossovers(groups: list[Group]) -> Iterator[Crossover]:
    ratios: dict[tuple[str, str], dict[int | None, Ratio]] = defaultdict(dict)
    for size, best in _best_by_size(groups).items():
        cpu = next((group for group in best if group.cell.device_kind == "cpu"), None)
        for gpu in best:
            if cpu and gpu.cell.device_kind == "gpu" and (ratio := faster_by(gpu, cpu)):
                ratios[gpu.cell.device, gpu.cell.device_label][size] = ratio
    for (device, label), by_size in ratios.items():
        crossover = _crossover(device, label, by_size)
        ranked = fastest_first(groups)
        gpu = next(group for group in ranked if group.cell.device == device)
        cpu = next(group for group in ranked if group.cell.device_kind == "cpu")
        if gpu.cell.batch_size != cpu.cell.batch_size and (ratio := faster_by(gpu, cpu)):
            crossover.text += (
                f" With each at its best batch size ({units.count(gpu.cell.batch_size)} on the "
                f"GPU, {units.count(cpu.cell.batch_size)} on the CPU), "
                + compare_speed("the GPU", ratio, "the CPU")
            )
        yield crossover


def _crossover(device: str, label: str, by_size: dict[int | None, Ratio]) -> Crossover:
    sizes, ratios = list(by_size), list(by_size.values())
    start = len(sizes)
    while start and ratios[start - 1].outcome == "faster":
        start -= 1

    def at(place: int) -> str:
        subject = f"At batch size {sizes[place]:,}, it" if sizes[place] else "It"
        return compare_speed(subject, ratios[place], "the CPU")

    tried = f" at any batch size that both ran, up to {sizes[-1]:,}" if len(sizes) > 1 else ""
    if start == len(sizes):
        is_never = all(ratio.outcome == "slower" for ratio in ratios)
        how = "does not overtake" if is_never else "does not clearly overtake"
        if any(ratio.outcome == "faster" for ratio in ratios):
            how, tried = "is faster at some batch sizes, but does not stay ahead of", ""
        text = f"{label} {how} the CPU{tried}. {at(-1)}"
        return Crossover(device=device, outcome="never" if is_never else "unclear", text=text)
    if start == 0:
        text = f"{label} beats the CPU{tried.replace('any', 'every')}. {at(0)}"
        return Crossover(device=device, outcome="always", batch_size=sizes[0], text=text)
    text = f"{label} overtakes the CPU as the batch size grows. {at(start)}"
    return Crossover(device=device, outcome="overtakes", batch_size=sizes[start], text=text)


def _knee(line: list[Group]) -> Iterator[Knee]:
    timed = [group for group in line if group.is_ranked and group.cell.samples_per_second]
    if len(timed) < 3 or describe_disturbed(line):
        return
    name = timed[0].cell.line
    for place, group in enumerate(timed[:-1]):
        best = fastest_first(timed[place + 1 :])[0]
        if (ratio := faster_by(best, group)) and ratio.speedup < LITTLE_GAIN:
            size = group.cell.batch_size
            is_sure = ratio.interval[1] < _SURELY_LITTLE_GAIN
            gain = "gains little" if is_sure else "shows no clear gain"
            gain = "is slower" if ratio.outcome == "slower" else gain
            text = (
                f"On {name}, a batch size above {size:,} {gain}. The best larger one, "
                f"{best.cell.batch_size:,}, runs at {times(ratio, f' the speed of {size:,}')}."
            )
            yield Knee(line=name, batch_size=size, ratio=ratio, text=text)
            return
    if ratio := faster_by(timed[-1], timed[-2]):
        how = "is still rising" if ratio.outcome == "faster" else "may still be rising"
        before = f" the speed of batch size {timed[-2].cell.batch_size:,}"
        text = (
            f"On {name}, throughput {how} at batch size {timed[-1].cell.batch_size:,}, the "
            f"largest that was timed. It runs at {times(ratio, before)}."
        )
        yield Knee(line=name, batch_size=None, ratio=ratio, text=text)


def _largest_fit(line: list[Group]) -> Iterator[LargestFit]:
    too_large = [g.cell.batch_size or 0 for g in line if g.cell.error_kind == "out_of_memory"]
    limit = min(too_large, default=None)
    ran = [g.cell.batch_size or 0 for g in line if g.is_timed or g.cell.status == "succeeded"]
    largest = max((size for size in ran if limit is None or size < limit), default=None)
    if len(line) > 1 and (largest or limit):
        yield LargestFit(line=line[0].cell.line, batch_size=largest, out_of_memory_at=limit)


def _describe_fits(fits: list[LargestFit]) -> Iterator[str]:
    for fit in fits:
        if fit.out_of_memory_at and fit.batch_size:
            yield (
                f"On {fit.line}, the largest batch size that fits is {fit.batch_size:,}. "
                f"Batch size {fit.out_of_memory_at:,} ran out of memory."
            )
        elif fit.out_of_memory_at:
            yield f"On {fit.line}, even batch size {fit.out_of_memory_at:,} ran out of memory."
    if roomy := [fit for fit in fits if not fit.out_of_memory_at]:
        sizes = {fit.batch_size for fit in roomy}
        if len(sizes) == 1 and len(roomy) == len(fits):
            yield f"Batch size {roomy[0].batch_size:,}, the largest that ran, fits in memory."
        else:
            each = units.join([f"{fit.batch_size:,} on {fit.line}" for fit in roomy], "; ")
            yield f"The largest batch size that ran fits in memory: {each}."
