import time

import pytest

from fitscope.hardware.metrics import GPU_METRICS, METRICS
from tests.nvml_standin import (
    DRIVER_NOT_LOADED,
    FUNCTION_NOT_FOUND,
    GPU_IS_LOST,
    NEWER_SYMBOLS,
    NO_PERMISSION,
    NOT_SUPPORTED,
    UNKNOWN,
    StandInDriver,
)

HEALTHY = {
    "gpu_percent": 50,
    "gpu_memory_busy_percent": 20,
    "gpu_memory_used_bytes": 10 * 2**30,
    "gpu_power_watts": 250.5,
    "gpu_temperature_celsius": 60,
    "gpu_clock_mhz": 1980,
    "gpu_memory_clock_mhz": 2619,
    "gpu_throttle_reasons": 0,
    "gpu_throttled": 0,
    "gpu_other_processes": 0,
    "gpu_other_memory_bytes": 0,
}
UNREADABLE = dict.fromkeys(GPU_METRICS)

COLUMNS_OF_CALLS = {
    ("UtilizationRates",): ("gpu_percent", "gpu_memory_busy_percent"),
    ("MemoryInfo_v2", "MemoryInfo"): ("gpu_memory_used_bytes",),
    ("PowerUsage",): ("gpu_power_watts",),
    ("TemperatureV", "Temperature"): ("gpu_temperature_celsius",),
    ("ClockInfo",): ("gpu_clock_mhz", "gpu_memory_clock_mhz"),
    ("CurrentClocksEventReasons", "CurrentClocksThrottleReasons"): (
        "gpu_throttle_reasons",
        "gpu_throttled",
    ),
    ("ComputeRunningProcesses_v3", "ComputeRunningProcesses_v2"): (
        "gpu_other_processes",
        "gpu_other_memory_bytes",
    ),
}


def gpu_values(sample):
    return {column: sample.values[column] for column in GPU_METRICS}


def gpu_reasons(sample):
    return {column: why for column, why in sample.unavailable.items() if column in GPU_METRICS}


def test_a_healthy_card_fills_every_column_in_stored_units(driver, child):
    child.watch(driver.uuids, pid=child.pid)

    sample = child.read()

    assert set(sample.values) == set(METRICS) - {"framework_peak_bytes"}
    assert gpu_values(sample) == HEALTHY
    assert (gpu_reasons(sample), sample.gpu_lost, sample.gpu_uuid) == ({}, False, driver.uuids[0])


@pytest.mark.parametrize(
    ("code", "reason"),
    [(NOT_SUPPORTED, "does not report"), (NO_PERMISSION, "no permission"), (UNKNOWN, "unknown")],
)
@pytest.mark.parametrize("calls", COLUMNS_OF_CALLS, ids=lambda calls: calls[0])
def test_each_metric_can_fail_alone_and_return(driver, child, calls, code, reason):
    columns = COLUMNS_OF_CALLS[calls]
    driver.set(0, errors={f"nvmlDeviceGet{call}": code for call in calls})
    child.watch(driver.uuids)

    sample = child.read()

    assert gpu_values(sample) == HEALTHY | dict.fromkeys(columns)
    assert set(gpu_reasons(sample)) == set(columns)
    assert all(reason in why for why in gpu_reasons(sample).values())
    assert not sample.gpu_lost
    driver.set(0, errors={})
    assert gpu_values(child.read()) == HEALTHY


def test_a_card_that_supports_nothing_is_not_lost(driver, child):
    calls = [call for group in COLUMNS_OF_CALLS for call in group]
    driver.set(0, errors={f"nvmlDeviceGet{call}": NOT_SUPPORTED for call in calls})
    child.watch(driver.uuids)

    sample = child.read()

    assert (gpu_values(sample), sample.gpu_lost) == (UNREADABLE, False)


def test_an_older_driver_is_read_through_its_older_symbols(fresh_child, tmp_path):
    driver = StandInDriver(tmp_path, without=NEWER_SYMBOLS)
    driver.set(0, throttle_reasons=0x40, processes=[(1, 2**20)])
    child = fresh_child(driver.environ)
    child.watch(driver.uuids)

    assert gpu_values(child.read()) == HEALTHY | {
        "gpu_memory_used_bytes": 10 * 2**30 + 2**29,  # The older call includes the driver's share.
        "gpu_throttle_reasons": 0x40,
        "gpu_throttled": 1,
        "gpu_other_processes": 1,
        "gpu_other_memory_bytes": 2**20,
    }
    assert child.discover().devices[1].memory_bytes == 80 * 2**30


@pytest.mark.parametrize(
    ("newer", "reason"), [(FUNCTION_NOT_FOUND, "too old"), (NOT_SUPPORTED, "does not report")]
)
def test_a_driver_is_called_too_old_only_if_it_lacks_the_newer_call(driver, child, newer, reason):
    errors = {"nvmlDeviceGetTemperatureV": newer, "nvmlDeviceGetTemperature": FUNCTION_NOT_FOUND}
    driver.set(0, errors=errors)
    child.watch(driver.uuids)

    assert reason in child.read().unavailable["gpu_temperature_celsius"]


@pytest.mark.parametrize(
    ("mask", "throttled"),
    [(0x1, 0), (0x4, 0), (0x112, 0), (0x8, 1), (0x20, 1), (0x40, 1), (0x84, 1)],
)
def test_only_heat_and_hardware_signals_count_as_throttling(driver, child, mask, throttled):
    driver.set(0, throttle_reasons=mask)
    child.watch(driver.uuids)

    values = child.read().values

    assert (values["gpu_throttle_reasons"], values["gpu_throttled"]) == (mask, throttled)


@pytest.mark.parametrize(
    ("fault", "reason"),
    [
        ({"lost": True}, "stopped responding"),
        ({"errors": {"nvmlDeviceGetPowerUsage": GPU_IS_LOST}}, "stopped responding"),
        ({"errors": {"*": UNKNOWN}}, "unknown error"),
        ({"errors": {"*": NO_PERMISSION}}, "no permission"),
    ],
    ids=["between samples", "within a sample", "taken from a container", "permission withdrawn"],
)
def test_a_card_can_vanish_mid_run_and_come_back(driver, child, fault, reason):
    child.watch(driver.uuids, pid=child.pid)
    assert gpu_values(child.read()) == HEALTHY

    driver.set(0, **fault)
    for sample in (child.read(), child.read()):
        assert (gpu_values(sample), sample.gpu_lost) == (UNREADABLE, True)
        assert all(reason in sample.unavailable[column] for column in GPU_METRICS)
        assert sample.values["process_memory_bytes"] > 0

    driver.reset()
    sample = child.read()
    assert (gpu_values(sample), sample.gpu_lost) == (HEALTHY, False)


def test_an_unknown_uuid_is_never_read_as_another_card(driver, child):
    child.watch(["GPU-00000000-0000-0000-0000-000000000000"])

    sample = child.read()

    assert (gpu_values(sample), sample.gpu_lost) == (UNREADABLE, True)
    assert "cannot find" in sample.unavailable["gpu_percent"]


def test_a_driver_that_starts_late_is_picked_up(driver, fresh_child):
    driver.set_driver(errors={"nvmlInitWithFlags": DRIVER_NOT_LOADED})
    child = fresh_child(driver.environ)
    child.watch(driver.uuids)
    sample = child.read()
    assert gpu_values(sample) == UNREADABLE
    assert sample.unavailable["gpu_percent"] == "The NVIDIA driver is not loaded."

    driver.reset()
    deadline = time.monotonic() + 30
    while (sample := child.read()).gpu_lost and time.monotonic() < deadline:
        time.sleep(0.1)

    assert gpu_values(sample) == HEALTHY


def test_other_code_shutting_nvml_down_costs_one_sample(driver, fresh_child):
    child = fresh_child(driver.environ)
    child.watch(driver.uuids)
    child.read()

    child.shut_nvml_down()

    assert gpu_values(child.read()) == UNREADABLE
    assert gpu_values(child.read()) == HEALTHY


def test_the_busiest_card_is_described_through_a_short_pause(driver, child):
    driver.set_count(2)
    driver.set(0, gpu_percent=3)
    driver.set(1, gpu_percent=90)
    child.watch(driver.uuids)
    assert child.read().values["gpu_percent"] == 90

    driver.set(1, gpu_percent=0)
    sample = child.read()

    assert (sample.gpu_uuid, sample.values["gpu_percent"]) == (driver.uuids[1], 0)


def test_the_runs_card_outranks_a_busier_one_even_once_it_is_lost(driver, child):
    driver.set_count(2)
    driver.set(0, gpu_percent=100)
    driver.set(1, gpu_percent=5, processes=[(child.pid, 2**30)])
    child.watch(driver.uuids, pid=child.pid)
    assert child.read().values["gpu_percent"] == 5

    driver.set(1, lost=True)
    sample = child.read()

    assert (sample.gpu_uuid, sample.gpu_lost) == (driver.uuids[1], True)
