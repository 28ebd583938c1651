"""The facts, worked into what several links need to know."""

import re
import shlex
from collections.abc import Iterable

from fitscope.doctor.facts import Card, Facts, Version
from fitscope.hardware.nvml import Code
from fitscope.hardware.visibility import select_visible

NAMES = {"tensorflow": "TensorFlow", "jax": "JAX", "torch": "PyTorch"}

# Each of these installs the same `tensorflow` folder, so the last one installed wins.
TENSORFLOWS = (
    *("tensorflow", "tensorflow-gpu", "tf-nightly", "tf-nightly-gpu", "tensorflow-rocm"),
    *("tensorflow-cpu", "tf-nightly-cpu", "intel-tensorflow"),
    *("tensorflow-intel", "tensorflow-macos", "tensorflow-cpu-aws"),
)
_OPERATIONS = 3
# NVML gives these only when the kernel's driver is loaded, which takes a card.
CODES_WITH_A_CARD = (Code.NO_PERMISSION, Code.VERSION_MISMATCH, Code.GPU_IS_LOST)


def dotted(version: Iterable[int]) -> str:
    return ".".join(map(str, version))


def numbers(version: str | None) -> Version:
    """Its major and minor, or nothing."""
    return tuple(int(part) for part in re.findall(r"\d{1,9}", version or "")[:2])


class Patient:
    def __init__(self, facts: Facts) -> None:
        self.facts = facts
        self.machine, self.driver, self.build = facts.machine, facts.driver, facts.build
        self.framework = facts.framework
        self.broken_links: list[str] = []
        self.backend = self.build.backend
        self.name = NAMES[self.backend]
        self.is_windows = self.machine.system == "Windows"
        self.is_mac = self.machine.system == "Darwin"
        self.is_arm = self.machine.architecture.lower() in ("arm64", "aarch64")
        self.cards = [card for card in self.driver.cards if not card.code]
        # What the framework really did outranks whatever the earlier links predict.
        self.sees_gpu = bool(self.framework.gpus)
        self.gpu_works = sum(each.is_on_gpu for each in self.framework.operations) == _OPERATIONS
        self.has_card = not self.is_mac and bool(
            self.driver.cards
            or self.driver.cuda_devices
            or self.machine.bus_cards
            or self.machine.kernel_driver
            or self.driver.nvml_code in CODES_WITH_A_CARD
        )

    @property
    def distributions(self) -> dict[str, str]:
        """Those that provide the backend's own package."""
        names = TENSORFLOWS if self.backend == "tensorflow" else (self.backend,)
        installed = self.build.distributions
        return {name: installed[name] for name in names if name in installed}

    @property
    def version(self) -> str | None:
        return self.framework.version or next(iter(self.distributions.values()), None)

    @property
    def label(self) -> str:
        return f"{self.name} {self.version}" if self.version else self.name

    @property
    def visible_cards(self) -> list[Card]:
        by_uuid = {card.uuid or str(index): card for index, card in enumerate(self.cards)}
        setting = self.machine.variables.get("CUDA_VISIBLE_DEVICES")
        return [by_uuid[uuid] for uuid in select_visible(list(by_uuid), setting).uuids]

    @property
    def capability(self) -> tuple[int, int] | None:
        """Of the best card."""
        return max((card.capability for card in self.cards if card.capability), default=None)

    @property
    def without_nvidia(self) -> str | None:
        """Why the links about NVIDIA's software do not apply, if they do not."""
        if self.has_card:
            return None
        return "The GPU is not NVIDIA's." if self.sees_gpu else "No card was found."

    def quote(self, word: str) -> str:
        """For PowerShell on Windows, and otherwise for a POSIX shell."""
        if not self.is_windows:
            return shlex.quote(word)
        is_plain = re.fullmatch(r"[\w.:=\\/-]+", word)
        return word if is_plain else "'" + re.sub("(['\u2018-\u201b])", r"\1\1", word) + "'"

    def pip(self, action: str, *arguments: str) -> str:
        """A command that reaches the examined environment, whichever one is active."""
        python, words = self.quote(self.machine.python), " ".join(map(self.quote, arguments))
        if self.machine.installer == "uv":
            return f"uv pip {action} --python {python} {words}"
        if self.is_windows and python.startswith("'"):
            python = f"& {python}"
        command = f"{python} -m pip {action}{' -y' if action == 'uninstall' else ''} {words}"
        return command if self.machine.installer else f"{python} -m ensurepip; {command}"

    def describe_platform(self) -> str:
        machine = self.machine
        system = "macOS" if self.is_mac else "WSL2" if machine.is_wsl else machine.system
        inside = f" in a container ({machine.container})" if machine.container else ""
        return f"{system} {machine.architecture}{inside}, Python {machine.python_version}"
