"""Times a framework's matrix products, memory traffic and smallest operations on one device."""

from __future__ import annotations

import contextlib
from collections.abc import Callable
from typing import Any

from fitscope.probe.backends import Backend
from fitscope.probe.capacity.stopwatch import seconds_of

_SECONDS = 0.15
_SMALLEST_SIDE = 128
_LONG_ENOUGH_SECONDS = 0.01
_LINKS_IN_A_SECTION = 8
_SECTIONS = 12
_OPERATIONS_IN_A_LINK = 6


class Kernels:
    """Only for use inside `placed`. Tensors are 16 MB at most on a CPU, and 64 MB on a GPU."""

    def __init__(self, backend: Backend, gpu_index: int | None) -> None:
        self.library = backend.library
        self.gpu_index = gpu_index
        self._backend = backend
        self._on_gpu = gpu_index is not None
        self._calls_for_each_wait = 16 if self._on_gpu else 1

    def placed(self) -> contextlib.AbstractContextManager[Any]:
        return contextlib.nullcontext()

    def flops_per_second(self, dtype: str) -> float | None:
        """The matrices grow until a product is long enough: an emulated dtype is very slow."""
        side, largest = _SMALLEST_SIDE, 2048 if self._on_gpu else 1024
        while True:
            matrix = self._filled((side, side), dtype)
            if matrix is None:
                return None
            if side >= largest or self._time(self._multiply, matrix, 0.0) > _LONG_ENOUGH_SECONDS:
                return 2.0 * side**3 / self._time(self._multiply, matrix, _SECONDS)
            side *= 2

    def bytes_per_second(self) -> float:
        count = 2**24 if self._on_gpu else 2**22
        first, second = (self._filled((count,), "float32") for _ in range(2))
        return 3 * 4 * count / self._time(lambda other: first + other, second, _SECONDS)

    def operation_seconds(self) -> float | None:
        """None where a compiler fuses operations, or there is no graph."""
        return None

    def reset_peak(self) -> None:
        """So that the run's peak memory is the script's own."""

    def _time(self, operation: Callable[[Any], Any], operand: Any, budget: float) -> float:
        def work() -> None:
            for _ in range(self._calls_for_each_wait - 1):
                operation(operand)
            self._wait(operation(operand))

        return seconds_of(work, budget) / self._calls_for_each_wait

    def _multiply(self, matrix: Any) -> Any:
        return matrix @ matrix

    def _filled(self, shape: tuple[int, ...], dtype: str) -> Any:
        raise NotImplementedError

    def _wait(self, result: Any) -> None:
        raise NotImplementedError


class TensorFlowKernels(Kernels):
    def placed(self) -> Any:
        name = f"GPU:{self.gpu_index}" if self._on_gpu else "CPU:0"
        # A scope would also pin the operations that fetch batches, as a plain fit does not.
        is_default = self._backend.default_devices() == [name]
        return contextlib.nullcontext() if is_default else self.library.device(name)

    def operation_seconds(self) -> float:
        """The slope between two chains, in which each operation needs the one before it."""
        operand = self._filled((8, 8), "float32")
        short, long = (
            self._time(self._chain(sections, operand), operand, _SECONDS)
            for sections in (1, 1 + _SECTIONS)
        )
        return (long - short) / (_SECTIONS * _LINKS_IN_A_SECTION * _OPERATIONS_IN_A_LINK)

    def reset_peak(self) -> None:
        if self._on_gpu:
            with contextlib.suppress(ValueError):  # some allocators keep no statistics
                self.library.config.experimental.reset_memory_stats(f"GPU:{self.gpu_index}")

    def _chain(self, sections: int, operand: Any) -> Any:
        tf = self.library

        def section(value: Any, start: Any) -> Any:
            # The mix of a training step, in an order that is not fused.
            for _ in range(_LINKS_IN_A_SECTION):
                value = tf.sqrt(tf.matmul(value, start))
                value = (value + tf.reduce_sum(value, 0)) * start / value
            return value

        def chain(start: Any) -> Any:
            value, traced_once = start, tf.function(section, autograph=False)
            for _ in range(sections):
                value = traced_once(value, start)
            return value

        return tf.function(chain, autograph=False).get_concrete_function(operand)

    def _filled(self, shape: tuple[int, ...], dtype: str) -> Any:
        return self.library.fill(shape, self.library.cast(0.01, dtype))

    def _wait(self, result: Any) -> None:
        if self._on_gpu:
            self.library.test.experimental.sync_devices()


class JaxKernels(Kernels):
    def __init__(self, backend: Backend, gpu_index: int | None) -> None:
        super().__init__(backend, gpu_index)
        self._device = self.library.local_devices(backend="cpu")[0] if gpu_index is None else None
        if self._device is None:
            self._device = next(d for d in self.library.local_devices() if d.id == gpu_index)

    def placed(self) -> Any:
        return self.library.default_device(self._device)

    def _filled(self, shape: tuple[int, ...], dtype: str) -> Any:
        if dtype == "float64" and not self.library.config.jax_enable_x64:
            return None
        return self.library.numpy.full(shape, 0.01, dtype)

    def _wait(self, result: Any) -> None:
        result.block_until_ready()


def kernels_of(backend: Backend, gpu_index: int | None) -> Kernels | None:
    kind = {"tensorflow": TensorFlowKernels, "jax": JaxKernels}.get(backend.name)
    return None if kind is None else kind(backend, gpu_index)
