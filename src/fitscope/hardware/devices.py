"""Finds the CPU and the usable GPUs of this machine."""

import os
import re
import socket
from contextlib import suppress
from dataclasses import dataclass
from typing import Literal

import psutil

from fitscope.hardware import nvml
from fitscope.hardware.cpu import Allowance, cpu_name, find_allowance
from fitscope.hardware.visibility import select_visible

_NEXT_STEPS: dict[int, str] = {
    nvml.Code.LIBRARY_NOT_FOUND: "That is expected on a machine without an NVIDIA GPU.",
    nvml.Code.DRIVER_NOT_LOADED: "If this machine has an NVIDIA GPU, check it with nvidia-smi.",
    nvml.Code.VERSION_MISMATCH: "This follows a driver update, and a reboot usually fixes it.",
    nvml.Code.NO_PERMISSION: "Check this user's access to /dev/nvidia*.",
}


@dataclass(frozen=True)
class Device:
    id: str
    kind: Literal["cpu", "gpu"]
    name: str
    uuid: str | None
    index: int | None  # NVML's, which can differ from CUDA's and between boots.
    memory_bytes: int | None
    details: dict[str, str | int | float | None]


@dataclass(frozen=True)
class Inventory:
    devices: list[Device]  # The CPU comes first.
    gpu_note: str | None  # Why there is no GPU, or why a card was left out.


def discover(host_id: str, allowance: Allowance | None = None) -> Inventory:
    """List this machine's devices. Trouble with a GPU becomes a note, never an exception."""
    cpu = _describe_cpu(host_id, allowance or find_allowance())
    try:
        gpus, notes = _find_gpus(host_id)
    except nvml.DriverError as error:
        notes = [error.reason, "Only the CPU is available.", _NEXT_STEPS.get(error.code, "")]
        return Inventory([cpu], " ".join(notes).strip())
    visible, hidden_notes = _keep_visible(gpus)
    return Inventory([cpu, *visible], " ".join(notes + hidden_notes) or None)


def default_host_id() -> str:
    """The host name as a slug of at most 40 characters."""
    slug = re.sub(r"[^a-z0-9]+", "-", socket.gethostname().lower())
    return slug.strip("-")[:40].rstrip("-") or "host"


def _describe_cpu(host_id: str, allowance: Allowance) -> Device:
    memory = physical_cores = top_mhz = None
    with suppress(Exception):  # Sandboxes hide parts of /proc and /sys in many ways.
        memory = psutil.virtual_memory().total
    with suppress(Exception):
        physical_cores = psutil.cpu_count(logical=False)
    with suppress(Exception):
        clock = psutil.cpu_freq()
        top_mhz = (clock and clock.max) or None
    return Device(
        id=f"{host_id}-cpu",
        kind="cpu",
        name=cpu_name(),
        uuid=None,
        index=None,
        memory_bytes=memory,
        details={
            "logical_cores": os.cpu_count(),
            "physical_cores": physical_cores,
            "usable_cores": allowance.cores,
            "schedulable_cores": len(allowance.cpus),
            "top_mhz": top_mhz,
        },
    )


def _find_gpus(host_id: str) -> tuple[list[Device], list[str]]:
    nvml.start()
    count = nvml.card_count()
    gpus = []
    notes = [] if count else ["The NVIDIA driver is running but reports no GPU."]
    for index in range(count):
        try:
            gpus.append(_describe_gpu(host_id, index))
        except nvml.DriverError as error:
            notes.append(f"GPU {index} was left out. {error.reason}")
    return gpus, notes


def _describe_gpu(host_id: str, index: int) -> Device:
    card = nvml.Card.at_index(index)
    uuid = card.uuid()
    digits = re.sub(r"[^0-9a-f]", "", uuid.lower())
    return Device(
        id=f"{host_id}-gpu-{digits[:8]}",
        kind="gpu",
        name=nvml.optional(card.name) or "NVIDIA GPU",
        uuid=uuid,
        index=index,
        memory_bytes=nvml.optional(card.memory_total_bytes),
        details={
            "driver_version": nvml.optional(nvml.driver_version),
            "cuda_driver_version": nvml.optional(nvml.cuda_driver_version),
            "compute_capability": nvml.optional(card.compute_capability),
            "power_limit_watts": nvml.optional(card.power_limit_watts),
            "mig_mode": nvml.optional(card.mig_mode),
        },
    )


def _keep_visible(gpus: list[Device]) -> tuple[list[Device], list[str]]:
    setting = os.environ.get("CUDA_VISIBLE_DEVICES")
    by_uuid = {gpu.uuid: gpu for gpu in gpus if gpu.uuid}
    uuids, invalid = select_visible(list(by_uuid), setting)
    notes = []
    if hidden := len(gpus) - len(uuids):
        which = f"{hidden} of {len(gpus)} GPUs" if len(gpus) > 1 else "the GPU"
        notes.append(f'CUDA_VISIBLE_DEVICES is "{setting}", which hides {which}.')
        if invalid and invalid.startswith("MIG-"):
            notes.append("MIG instances cannot be used as devices.")
        elif invalid and invalid != "-1":  # -1 is the usual way to hide cards on purpose.
            notes.append(f'The list ends at "{invalid}", which does not identify one GPU.')
        if uuids and _numbering_may_differ(gpus, setting or ""):
            notes.append(
                "Its numbers were read in nvidia-smi's order, which can differ from CUDA's "
                "when the GPUs are different models; UUIDs avoid the doubt."
            )
    return [by_uuid[uuid] for uuid in uuids], notes


def _numbering_may_differ(gpus: list[Device], setting: str) -> bool:
    return (
        any(entry.strip().isdigit() for entry in setting.split(","))
        and len({gpu.name for gpu in gpus}) > 1
        and os.environ.get("CUDA_DEVICE_ORDER") != "PCI_BUS_ID"
    )
