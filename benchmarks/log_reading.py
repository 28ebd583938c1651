"""Checks that reading a log takes linear time: python -m benchmarks.log_reading [MEGABYTES]"""

import sys
import time
from collections.abc import Callable
from contextlib import suppress

from fitscope.logs.decoding import LogError
from fitscope.logs.events import describe_log

_FACTOR = 5
_MOST_GROWTH = 2 * _FACTOR
_METRICS = " - loss: 0.6811 - accuracy: 0.5600"


def _epoch(update: Callable[[int], str], closing: str) -> str:
    return f"Epoch 1/1\n{''.join(map(update, range(1, 2000)))}{closing}{_METRICS}\n"


def _keras3(step: int) -> str:
    bar = f"\x1b[1m{step:4}/2000\x1b[0m \x1b[32m{'━' * 9}\x1b[0m\x1b[37m{'━' * 11}\x1b[0m"
    return "\b" * 76 + f"\r{bar} \x1b[1m51s\x1b[0m 85ms/step{_METRICS}"


def _classic(step: int) -> str:
    return f"{step:4}/2000 [{'=' * 9}>{'.' * 20}] - ETA: 3:58{_METRICS}"


_CLOSING = f"2000/2000 [{'=' * 30}] - 170s 85ms/step"
SHAPES = {
    "Keras 3 bars, redirected": _epoch(_keras3, f"\r2000/2000 {'━' * 20} 170s 85ms/step"),
    "Keras 2 bars, a line each": _epoch(lambda step: f"{_classic(step)}\n", _CLOSING),
    "one line of glued bars": "".join(map(_classic, range(1, 2000))),
    "one line of ETA pieces": f" - ETA: 3:58{_METRICS}",
    "one line of digits": "1",
    "predict bars": f"1/1 [{'=' * 30}] - 0s 20ms/step\n",
}


def seconds_to_read(piece: str, size: int) -> float:
    unit = piece.encode()
    data = unit * max(1, size // len(unit))
    began = time.process_time()
    with suppress(LogError):
        describe_log(data, "log")
    return time.process_time() - began


def main() -> int:
    size = int(float(sys.argv[1] if sys.argv[1:] else 100) * 1e6)
    is_linear = True
    for name, piece in SHAPES.items():
        small, large = seconds_to_read(piece, size // _FACTOR), seconds_to_read(piece, size)
        print(f"{name:28} {size / 1e6:g} MB: {large:5.1f} s. A fifth: {small:4.1f} s", flush=True)
        is_linear &= large <= _MOST_GROWTH * max(small, 0.05)
    return 0 if is_linear else 1


if __name__ == "__main__":
    sys.exit(main())
