"""The GPU lowers its clock speed because of heat, a power brake or a hardware slowdown.

The ordinary power cap does not count. In a run, it must last a tenth of the training or more. The
cost is estimated from how far the mean clock speed is below the highest seen, or as 30% of the
throttled time if that is more. In a log, `nvidia-smi` shows the reason as active.
"""

from fitscope import units
from fitscope.findings.evidence.pasted_log import PastedLog
from fitscope.findings.evidence.recorded_run import RecordedRun
from fitscope.findings.rule import Harm, Hit, Rule, percent
from fitscope.hardware.nvml import TROUBLE_REASONS, throttle_reason_names
from fitscope.runs.disturbance import throttled_gpu_time

_USUAL_LOSS = 0.3
_TITLE = "The GPU is being throttled"
_FIX = "Check its fans, the airflow and its power supply."

RULE = Rule("gpu-throttled")


@RULE.on_watch
@RULE.on_recording
def check_recording(case: RecordedRun) -> Hit | None:
    load = case.load
    if not (case.pace and case.has_load and (share := throttled_gpu_time(case.run))):
        return None
    reasons = throttle_reason_names((load.gpu_throttle_reasons or 0) & TROUBLE_REASONS)
    evidence = (
        f"The driver reported {units.join(reasons) or 'a slowdown'} {percent(share)} of the time."
    )
    lost = _USUAL_LOSS * share
    if load.gpu_clock_mhz and load.gpu_peak_clock_mhz:
        lost = max(lost, 1 - load.gpu_clock_mhz / load.gpu_peak_clock_mhz)
        evidence += (
            f" Its clock averaged {load.gpu_clock_mhz:,.0f} MHz, and had reached "
            f"{load.gpu_peak_clock_mhz:,.0f} MHz."
        )
    busy = 1 if load.gpu_percent is None else load.gpu_percent / 100
    return Hit(
        _TITLE,
        evidence,
        _FIX,
        dict.fromkeys(("step", "validation"), lost * busy),
        code="nvidia-smi -q -d PERFORMANCE,TEMPERATURE",
    )


@RULE.on_log
def check_log(case: PastedLog) -> Hit | None:
    for card in case.log.cards:
        slowdowns = card.slowdowns.items()
        if trouble := {k: line for k, line in slowdowns if "slowdown" in k or "brake" in k}:
            heat = (
                f" It is at {card.temperature_celsius:.0f} °C." if card.temperature_celsius else ""
            )
            return Hit(
                _TITLE,
                f"nvidia-smi shows as active: {', '.join(trouble)}.{heat}",
                _FIX,
                lines=list(trouble.values()),
                harm=Harm.SLOWER,
            )
    return None
