"""What each framework under Keras can say about its devices."""

from __future__ import annotations

import contextlib
import glob
import os
import sys
from collections.abc import Iterable
from typing import Any, ClassVar

from fitscope.probe.frames import KERAS_PACKAGES
from fitscope.probe.internals import datasets, models

LONGEST_QUEUE = 64  # JAX allows 32


class Backend:
    """The answers for a backend that fitscope does not know."""

    def __init__(self, name: str) -> None:
        self.name = name
        self.library: Any = sys.modules.get(name)

    def gpus(self) -> list[str] | None:
        """The names of the GPUs that the framework can use."""
        return None

    def threads(self) -> dict[str, int | None]:
        """A count is None where the framework chooses it and does not say."""
        return {"intra_op": None, "inter_op": None}

    def lacks_gpu_support(self) -> bool:
        return False

    def default_devices(self) -> list[str]:
        """Where a model's weights would be made now."""
        return []

    def can_be_calibrated(self, devices: list[str]) -> bool:
        return False

    def runs_eagerly(self, model: Any) -> bool:
        return bool(model.run_eagerly)

    def speed_switches(self) -> dict[str, Any]:
        """The framework's settings that change what a device can do."""
        return {}

    def weight_devices(self, model: Any) -> list[str]:
        """Such as `CPU:0` and `GPU:1`. Empty while the model has no weights."""
        return sorted({name for weight in model.weights for name in self._devices_of(weight)})

    def queues_steps(self, gpu_indices: list[int]) -> bool:
        """Whether a step's call can return before the device has run it."""
        return False

    def fetch_waits_for_steps(self, gpu_indices: list[int]) -> bool:
        return False

    def wait(self, logs: Any, gpu_indices: list[int]) -> None:
        """Return when the step that gave `logs` has finished on the device."""

    def peak_bytes(self, gpu_index: int) -> int | None:
        return None

    def forget_peak(self, gpu_index: int) -> None:
        """After work of the probe's own, so that the run's peak memory is the script's."""

    def fullest_peak_bytes(self, gpu_indices: list[int]) -> int | None:
        try:
            peaks = [self.peak_bytes(index) for index in gpu_indices]
        except (ValueError, RuntimeError):  # some allocators keep no statistics
            return None
        return max((peak for peak in peaks if peak), default=None)

    def _devices_of(self, weight: Any) -> list[str]:
        return []


class TensorFlow(Backend):
    def gpus(self) -> list[str]:
        config = self.library.config
        return [
            config.experimental.get_device_details(gpu).get("device_name", gpu.name)
            for gpu in config.get_visible_devices("GPU")
        ]

    def threads(self) -> dict[str, int | None]:
        threading = self.library.config.threading
        return {
            "intra_op": threading.get_intra_op_parallelism_threads()
            or _count_from("TF_NUM_INTRAOP_THREADS"),
            "inter_op": threading.get_inter_op_parallelism_threads()
            or _count_from("TF_NUM_INTEROP_THREADS"),
        }

    def lacks_gpu_support(self) -> bool:
        return not self.library.test.is_built_with_gpu_support()

    def default_devices(self) -> list[str]:
        return [self.library.identity(0.0).device.rpartition("device:")[2]]

    def can_be_calibrated(self, devices: list[str]) -> bool:
        return bool(self.library.executing_eagerly()) and _are_cpus_or_gpus(devices)

    def runs_eagerly(self, model: Any) -> bool:
        return bool(model.run_eagerly or self.library.config.functions_run_eagerly())

    def speed_switches(self) -> dict[str, Any]:
        config = self.library.config
        return {
            "tf32": config.experimental.tensor_float_32_execution_enabled(),
            "clustering": config.optimizer.get_jit(),
            "grappler": config.optimizer.get_experimental_options(),
            "data_debugging": datasets.is_in_debug_mode(),
        }

    def wait(self, logs: Any, gpu_indices: list[int]) -> None:
        if gpu_indices:  # on a CPU, a call returns when its work is done
            self.library.test.experimental.sync_devices()

    def peak_bytes(self, gpu_index: int) -> int | None:
        return int(self.library.config.experimental.get_memory_info(f"GPU:{gpu_index}")["peak"])

    def forget_peak(self, gpu_index: int) -> None:
        with contextlib.suppress(ValueError):  # some allocators keep no statistics
            self.library.config.experimental.reset_memory_stats(f"GPU:{gpu_index}")

    def _devices_of(self, weight: Any) -> list[str]:
        if not hasattr(weight, "value"):  # Keras 2 lists a vocabulary among the weights
            return []
        variable = weight if callable(weight.value) else weight.value  # Keras 2 has no wrapper
        replicas = getattr(variable, "values", [variable])
        return [replica.device.rpartition("device:")[2] for replica in replicas]


class Jax(Backend):
    _own_peaks: ClassVar[dict[int, int]] = {}
    """JAX cannot reset its peak, so the script's is unknown until it passes the probe's."""

    def gpus(self) -> list[str]:
        return [str(gpu.device_kind) for gpu in self._gpu_devices()]

    def threads(self) -> dict[str, int | None]:
        """JAX does not say, so its pool's threads are counted by name, which only Linux allows."""
        count = 0
        for path in glob.glob("/proc/self/task/*/comm"):
            with contextlib.suppress(OSError), open(path, "rb") as name:  # a thread may have ended
                count += b"XLAEigen" in name.read()
        return {"intra_op": count or None, "inter_op": None}

    def default_devices(self) -> list[str]:
        return [f"{d.platform.upper()}:{d.id}" for d in self.library.numpy.zeros(()).devices()]

    def can_be_calibrated(self, devices: list[str]) -> bool:
        # With jit off for the whole process, there is no compiled step to time.
        return _are_cpus_or_gpus(devices) and not self.library.config.jax_disable_jit

    def runs_eagerly(self, model: Any) -> bool:
        jit_is_off = not model.jit_compile or self.library.config.jax_disable_jit
        return bool(model.run_eagerly or jit_is_off)

    def speed_switches(self) -> dict[str, Any]:
        return {"precision": str(self.library.config.jax_default_matmul_precision)}

    def queues_steps(self, gpu_indices: list[int]) -> bool:
        return True

    def wait(self, logs: Any, gpu_indices: list[int]) -> None:
        self.library.block_until_ready(logs)

    def peak_bytes(self, gpu_index: int) -> int | None:
        gpu = next(gpu for gpu in self._gpu_devices() if gpu.id == gpu_index)
        peak = int((gpu.memory_stats() or {}).get("peak_bytes_in_use", 0))
        return peak if peak > self._own_peaks.get(gpu_index, 0) else None

    def forget_peak(self, gpu_index: int) -> None:
        if peak := self.peak_bytes(gpu_index):
            self._own_peaks[gpu_index] = peak

    def _gpu_devices(self) -> list[Any]:
        return [device for device in self.library.local_devices() if device.platform != "cpu"]

    def _devices_of(self, weight: Any) -> list[str]:
        array = models.held_array(weight)
        devices = array.devices() if hasattr(array, "devices") else []
        return [f"{device.platform.upper()}:{device.id}" for device in devices]


class Torch(Backend):
    def gpus(self) -> list[str]:
        cuda = self.library.cuda
        return [cuda.get_device_name(index) for index in range(cuda.device_count())]

    def threads(self) -> dict[str, int | None]:
        torch = self.library
        return {"intra_op": torch.get_num_threads(), "inter_op": torch.get_num_interop_threads()}

    def lacks_gpu_support(self) -> bool:
        return not self.library.backends.cuda.is_built()

    def default_devices(self) -> list[str]:
        return [torch_device_name(sys.modules["keras"].ops.zeros(()))]

    def can_be_calibrated(self, devices: list[str]) -> bool:
        # Keras would make its fit a distributed one, and wait for ranks that have no need of it.
        distributed = self.library.distributed
        is_distributed = distributed.is_available() and distributed.is_initialized()
        return _are_cpus_or_gpus(devices) and not is_distributed

    def speed_switches(self) -> dict[str, Any]:
        matmul = self.library.backends.cuda.matmul
        # Asking in the older way raises once a script has used the newer.
        return {"precision": getattr(matmul, "fp32_precision", None) or matmul.allow_tf32}

    def queues_steps(self, gpu_indices: list[int]) -> bool:
        return bool(gpu_indices)

    def fetch_waits_for_steps(self, gpu_indices: list[int]) -> bool:
        return bool(gpu_indices)  # Keras' adapters copy each batch to the card, which blocks

    def wait(self, logs: Any, gpu_indices: list[int]) -> None:
        for index in gpu_indices:
            self.library.cuda.synchronize(index)

    def peak_bytes(self, gpu_index: int) -> int | None:
        return int(self.library.cuda.max_memory_allocated(gpu_index))

    def forget_peak(self, gpu_index: int) -> None:
        self.library.cuda.empty_cache()
        self.library.cuda.reset_peak_memory_stats(gpu_index)

    def _devices_of(self, weight: Any) -> list[str]:
        return [torch_device_name(weight.value)]


def torch_device_name(tensor: Any) -> str:
    device = tensor.device
    return f"{'GPU' if device.type == 'cuda' else device.type.upper()}:{device.index or 0}"


def backend_of(keras: Any) -> Backend:
    name = keras.backend.backend()
    return {"tensorflow": TensorFlow, "jax": Jax, "torch": Torch}.get(name, Backend)(name)


def keras_of(model: Any) -> Any:
    """The package that a model comes from, or None if it is no Keras model."""
    for parent in type(model).__mro__:
        package = parent.__module__.partition(".")[0]
        if parent.__name__ == "Model" and package in KERAS_PACKAGES:
            return sys.modules[package]
    return None


def is_keras_3(keras: Any) -> bool:
    return hasattr(keras, "ops")


def release_of(keras: Any) -> tuple[int, ...]:
    """Such as (3, 6). Some releases of Keras 2 give no version."""
    return tuple(map(int, keras.__version__.split(".")[:2])) if is_keras_3(keras) else (2,)


def gpu_indices(devices: list[str]) -> list[int]:
    return [int(name[len("GPU:") :]) for name in devices if name.startswith("GPU:")]


def _are_cpus_or_gpus(devices: list[str]) -> bool:
    return bool(devices) and all(name.startswith(("CPU:", "GPU:")) for name in devices)


def _count_from(variable: str) -> int | None:
    text = os.environ.get(variable, "")
    return (int(text) or None) if text.isdecimal() else None


def unfinished_calls(recent_logs: Iterable[Any]) -> int | None:
    """None unless the logs are JAX's, which alone can be asked."""
    count = 0
    for logs in recent_logs:
        arrays = [value for value in (logs or {}).values() if hasattr(value, "is_ready")]
        if not arrays:
            return None
        try:
            count += not all(array.is_ready() for array in arrays)
        except RuntimeError:  # it was donated to a later step
            return None
    return count
