"""Prints known epochs as each era of Keras does."""

from dataclasses import dataclass

BATCH = 16


@dataclass(frozen=True)
class Known:
    steps: int
    seconds: list[int]
    validates: bool

    def metrics(self, number, *, final):
        text = f" - loss: {self.loss(number):.4f} - accuracy: 0.5600"
        return text + " - val_loss: 1.3652" * (final and self.validates)

    def loss(self, number):
        return round(1 / number, 4)


def _rate(seconds, per):
    if seconds >= 1:
        return f"{seconds:.0f}s/{per}"
    return f"{seconds * 1e3:.0f}ms/{per}" if seconds >= 1e-3 else f"{seconds * 1e6:.0f}us/{per}"


def _left(seconds):
    minutes, rest = divmod(int(seconds), 60)
    if minutes >= 60:
        return f"{minutes // 60}:{minutes % 60:02}:{rest:02}"
    return f"{minutes}:{rest:02}" if minutes else f"{rest}s"


def _brackets(done, total):
    width = 30 * done // total
    body = "=" * 30 if done == total else ("=" * (width - 1) + ">" * (width > 0)).ljust(30, ".")
    return f"{done:{len(str(total))}}/{total} [{body}]"


def _redrawn(pieces):
    return (
        "".join(
            "\b" * len(old) + "\r" + new for old, new in zip(["", *pieces], pieces, strict=False)
        )
        + "\n"
    )


def _classic(known, *, size, per=None, from_zero=False, last_update=False):
    total, text = known.steps * size, ""
    for number, seconds in enumerate(known.seconds, 1):
        text += f"Epoch {number - 1}\n" if from_zero else f"Epoch {number}/{len(known.seconds)}\n"
        pieces = []
        for step in (1, 2, 3, known.steps // 2, known.steps - (not last_update)):
            left = seconds * (1 - step / known.steps)
            eta = _left(left) if per else f"{left:.0f}s"
            pieces.append(
                f"{_brackets(step * size, total)} - ETA: {eta}{known.metrics(9, final=False)}"
            )
        rate = f" {_rate(seconds / total, per)}" if per else ""
        closing = f"{_brackets(total, total)} - {seconds}s{rate}{known.metrics(number, final=True)}"
        text += _redrawn([*pieces, closing])
    return text


def _keras3(known, *, is_length_known=True):
    steps, text = known.steps, ""

    def bar(done):
        green = 20 * done // steps
        counts = f"\x1b[1m{done:{len(str(steps))}}/{steps}\x1b[0m"
        return f"{counts} \x1b[32m{'━' * green}\x1b[0m\x1b[37m{'━' * (20 - green)}\x1b[0m"

    for number, seconds in enumerate(known.seconds, 1):
        rate, pieces = _rate(seconds / steps, "step"), []
        for step in (1, 2, steps // 2, steps):
            start = f"{bar(step)} \x1b[1m{_left(seconds * (1 - step / steps))}\x1b[0m"
            if number == 1 and not is_length_known:
                start = f"{step:7}/Unknown \x1b[1m{seconds * step // steps}s\x1b[0m"
            pieces.append(f"{start} {rate}{known.metrics(9, final=False)}")
        closing = f"{bar(steps)} \x1b[1m{seconds}s\x1b[0m {rate}{known.metrics(number, final=True)}"
        text += f"Epoch {number}/{len(known.seconds)}\n{_redrawn([*pieces, closing])}"
    return text


def _one_line(known, form):
    return "".join(
        f"Epoch {number}/{len(known.seconds)}\n"
        + form.format(
            n=known.steps,
            s=s,
            rate=_rate(s / known.steps, "step"),
            m=known.metrics(number, final=True),
        )
        + "\n"
        for number, s in enumerate(known.seconds, 1)
    )


def _tqdm(known):
    count = len(known.seconds)
    text = f"\r  0%|          | 0/{count} [00:00<?, ?epoch/s]"
    for number in range(1, count + 1):
        minutes, rest = divmod(sum(known.seconds[:number]), 60)
        stamp = f"{minutes // 60}:" * (minutes >= 60) + f"{minutes % 60:02}:{rest:02}"
        figures = f"[{stamp}<00:40, 13.52s/epoch, loss={known.loss(number)}]"
        text += f"\r{100 * number // count:3}%|████      | {number}/{count} {figures}"
    return f"{text}\n"


def _announced(known):
    return f"Train on {known.steps * BATCH} samples\n"


def _if_validating(known):
    """Standalone Keras announces its samples only then."""
    return _announced(known) * known.validates


_STANDALONE = "Using TensorFlow backend.\n"

# Each with what its count means.
ERAS = {
    "keras 0.1": ("samples", lambda k: _classic(k, size=BATCH, from_zero=True)),
    "keras 1": ("samples", lambda k: _if_validating(k) + _classic(k, size=BATCH)),
    "keras 2.0 generator": ("steps", lambda k: _STANDALONE + _classic(k, size=1)),
    "keras 1 verbose 2": ("samples", lambda k: _announced(k) + _one_line(k, "{s}s{m}")),
    "keras 2.2": (
        "samples",
        lambda k: _STANDALONE + _if_validating(k) + _classic(k, size=BATCH, per="step"),
    ),
    "keras 2.2 generator": ("steps", lambda k: _STANDALONE + _classic(k, size=1, per="step")),
    "keras 2.2 verbose 2": ("samples", lambda k: _announced(k) + _one_line(k, " - {s}s{m}")),
    "tf 2.0": ("samples", lambda k: _announced(k) + _classic(k, size=BATCH, per="sample")),
    "tf 2.9": ("steps", lambda k: _classic(k, size=1, per="step", last_update=True)),
    "tf 2.4 verbose 2": ("steps", lambda k: _one_line(k, "{n}/{n} - {s}s{m}")),
    "tf 2.9 verbose 2": (
        "steps",
        lambda k: _one_line(k, "{n}/{n} - {s}s{m} - {s}s/epoch - {rate}"),
    ),
    "keras 3": ("steps", _keras3),
    "keras 3 unknown length": ("steps", lambda k: _keras3(k, is_length_known=False)),
    "keras 3 verbose 2": ("steps", lambda k: _one_line(k, "{n}/{n} - {s}s - {rate}{m}")),
    "tqdm": (None, _tqdm),
}
