"""The link about the card's architecture: the build has machine code for it, or can make some."""

import re
from typing import Literal

from fitscope.doctor.chain import package_remedies
from fitscope.doctor.chain.patient import Patient, dotted
from fitscope.doctor.chain.verdict import Remedy, Verdict, failed, not_checked, passed
from fitscope.recording.checkup import LinkState

_KERNEL = re.compile(r"(sm|compute)_(\d+)(\d)")
_MAXWELL = (5, 0)


def fit_the_card(patient: Patient) -> Verdict:
    if reason := patient.without_nvidia:
        return not_checked(reason)
    listed = patient.framework.kernels or patient.build.kernels
    kernels = [(m[1], (int(m[2]), int(m[3]))) for name in listed if (m := _KERNEL.match(name))]
    cards = {card.capability for card in patient.visible_cards or patient.cards if card.capability}
    if not kernels or not cards:
        if patient.gpu_works:
            return passed("The layers ran with them.")
        if patient.backend == "jax":
            return not_checked("JAX compiles for the card as it runs.")
        unknown = "The build does not list its kernels" if cards else "The card's type is unknown"
        return not_checked(f"{unknown}.")
    built = sorted({capability for _, capability in kernels})
    # Machine code also serves the later minors of its major. PTX serves anything later.
    unserved = [c for c in sorted(cards) if not any(k[0] == c[0] and k <= c for k in built)]
    has = f"{patient.label} has kernels for {', '.join(map(dotted, built))}"
    if not unserved:
        return passed(f"Compute capability {', '.join(map(dotted, sorted(cards)))}. {has}.")
    card = unserved[0]
    which = "The card" if len(cards) == 1 else "One card"
    seen = f"{which} has compute capability {dotted(card)}, and {has}."
    can_compile = any(kind == "compute" and capability <= card for kind, capability in kernels)
    state: LinkState = "failed"
    if patient.gpu_works or len(unserved) < len(cards):
        state = "passed"
    elif can_compile and not patient.sees_gpu:  # Only running layers shows whether that works.
        state = "not_checked"
    severity: Literal["problem", "note"] = "problem" if state == "failed" else "note"
    if can_compile:
        title = "The card is newer than this build's kernels"
        seen += " So the driver compiles them at first use, which can take half an hour, or fail."
        return failed("gpu-arch-jit", title, seen, _newer_build(patient, True), severity, state)
    remedy = _older_build(patient, card) if card < built[-1] else _newer_build(patient, False)
    title = f"{patient.label} has no kernels for {which.lower()}"
    return failed("gpu-version-mismatch", title, seen, remedy, severity, state)


def _newer_build(patient: Patient, can_compile: bool) -> Remedy:
    if patient.is_windows and patient.backend == "tensorflow":
        return package_remedies.leave_native_windows(patient)
    if patient.is_windows:
        return Remedy("Install the newest CUDA build that PyTorch's Get Started page offers.")
    package = package_remedies.requirement(patient).partition("==")[0]
    fix = "Try the newest release, which may have kernels for it."
    commands = [patient.pip("install", "--upgrade", package)]
    if can_compile:
        fix += " Until one has, a larger cache keeps the compiled kernels from run to run."
        commands.append("export CUDA_CACHE_MAXSIZE=4294967296")
    return Remedy(fix, tuple(commands))


def _older_build(patient: Patient, card: tuple[int, int]) -> Remedy:
    if patient.backend == "tensorflow" and card >= _MAXWELL and not patient.is_windows:
        return Remedy(
            "TensorFlow 2.15 still has kernels for it. That needs Python 3.9 to 3.11.",
            (patient.pip("install", "tensorflow[and-cuda]==2.15.1"),),
        )
    return Remedy("Use a release from when the card was supported, a newer card, or the CPU.")
