from types import SimpleNamespace

import psutil
import pytest

from fitscope.hardware import host
from fitscope.hardware.cgroup import Quota
from fitscope.hardware.cpu import Allowance
from fitscope.hardware.host import CpuTimes, HostReader, parse_proc_stat
from fitscope.hardware.reading import Missing

TWO_CORES = Allowance(frozenset({0, 1}), quota=None)
START = CpuTimes(busy=1000, idle=1000, iowait=1000, steal=1000)

# Core 1 is offline. The last two fields are guest time, which `user` and `nice` include already.
PROC_STAT = b"""cpu  111 222 333 444 555 666 777 888 999 999
cpu0 1 2 3 4 5 6 7 8 9 9
cpu2 10 20 30 40 50 60 70 80 90 90
cpu3 100 200 300 400 500 600 700 800 900 900
intr 5 0 0
"""


@pytest.fixture
def counters(monkeypatch):
    """Gives the reader these kernel counters, one at each read."""

    def play(*times):
        remaining = iter(times)
        monkeypatch.setattr(host, "_cpu_times", lambda cpus: next(remaining))

    return play


def rates(reading):
    return reading["cpu_percent"], reading["iowait_percent"], reading["steal_percent"]


@pytest.mark.parametrize(
    ("cpus", "expected"),
    [({2}, (190, 40, 50, 80)), ({0, 3}, (1919, 404, 505, 808)), ({40, 41}, (2109, 444, 555, 888))],
    ids=["one core", "two cores", "renumbered by lxcfs"],
)
def test_only_the_allowed_cores_are_added_up(cpus, expected):
    assert parse_proc_stat(PROC_STAT, frozenset(cpus)) == expected


def test_rates_cover_the_time_since_the_last_usable_read(counters):
    counters(
        START,
        CpuTimes(1001, 1000, 1000, 1000),
        CpuTimes(1100, 1070, 1020, 1010),
        CpuTimes(1150, 1220, 1015, 1010),  # Linux's I/O wait counter can step back.
    )
    reader = HostReader(TWO_CORES)

    assert [rates(reader.read(now)) for now in (0, 0.01, 1, 2)] == [
        (None, None, None),
        (None, None, None),
        (50, 10, 5),
        (25, 0, 0),
    ]


def test_counters_that_never_move_are_missing_and_not_idle(counters):
    counters(START, START)
    reader = HostReader(TWO_CORES)
    reader.read(0)

    assert [type(rate) for rate in rates(reader.read(1))] == [Missing] * 3


def test_under_a_quota_100_percent_means_the_whole_quota(counters, tmp_path):
    counters(START, CpuTimes(1040, 1160, 1000, 1000))
    usage = tmp_path / "cpu.stat"
    reader = HostReader(Allowance(TWO_CORES.cpus, Quota(0.5, usage, usage)))
    usage.write_text("usage_usec 1000000\nnr_periods 10\nnr_throttled 2\n")
    reader.read(0)
    usage.write_text("usage_usec 1400000\nnr_periods 20\nnr_throttled 8\n")

    reading = reader.read(1)
    assert (reading["cpu_percent"], reading["cpu_throttled_percent"]) == pytest.approx((80, 60))


def test_a_quota_whose_usage_is_unreadable_is_missing_and_not_the_machines_load(counters, tmp_path):
    counters(START, CpuTimes(1040, 1140, 1020, 1000))
    absent = tmp_path / "cpu.stat"
    reader = HostReader(Allowance(TWO_CORES.cpus, Quota(0.5, absent, absent)))
    reader.read(0)

    cpu, iowait, _ = rates(reader.read(1))

    assert isinstance(cpu, Missing)
    assert iowait == 10


def test_memory_leaves_out_what_can_be_reclaimed(monkeypatch):
    memory = SimpleNamespace(total=1000, available=700, free=100)
    monkeypatch.setattr(psutil, "virtual_memory", lambda: memory)

    assert HostReader(TWO_CORES).read(0)["memory_used_bytes"] == 300


@pytest.mark.parametrize("cpu_freq", [lambda: None, lambda: SimpleNamespace(current=0.0), None])
def test_an_unreported_clock_is_missing_until_it_is_reported(monkeypatch, cpu_freq):
    reader = HostReader(TWO_CORES)
    monkeypatch.setattr(psutil, "cpu_freq", cpu_freq)
    assert isinstance(reader.read(0)["cpu_mhz"], Missing)

    monkeypatch.setattr(psutil, "cpu_freq", lambda: SimpleNamespace(current=2400.0))
    assert reader.read(1000)["cpu_mhz"] == 2400
