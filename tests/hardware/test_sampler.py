import os
import time
from types import SimpleNamespace

import pytest

from fitscope.hardware import sampler
from fitscope.hardware.gpu import GpuReader
from fitscope.hardware.host import HostReader
from fitscope.hardware.metrics import GPU_METRICS, HOST_METRICS, PROCESS_METRICS
from fitscope.hardware.sampler import Sampler


@pytest.fixture
def clock(monkeypatch):
    clock = SimpleNamespace(wall=1_000_000.0, steady=50.0)
    fake = SimpleNamespace(time=lambda: clock.wall, monotonic=lambda: clock.steady)
    monkeypatch.setattr(sampler, "time", fake)
    return clock


def test_without_a_run_or_a_card_there_are_only_host_columns():
    sample = Sampler().read()

    assert set(sample.values) == set(HOST_METRICS)
    assert (sample.gpu_uuid, sample.gpu_lost, sample.other_processes) == (None, False, [])


def test_rates_start_at_the_second_read_and_see_real_work():
    watcher = Sampler(pid=os.getpid())
    before = time.time()
    first = watcher.read()
    after = time.time()
    until = time.process_time() + 0.2
    while time.process_time() < until:
        pass
    second = watcher.read()

    assert before - 0.01 <= first.time <= after + 0.01
    for column in ("cpu_percent", "process_cpu_percent"):
        assert first.values[column] is None
        assert column not in first.unavailable
        assert 0 < second.values[column] <= 100
    assert second.values["process_memory_bytes"] > 2**20


def test_time_increases_even_when_the_clocks_stand_still(clock):
    watcher = Sampler()

    assert watcher.read().time < watcher.read().time


def test_time_catches_up_after_the_machine_has_slept(clock):
    watcher = Sampler()
    watcher.read()
    clock.wall += 8 * 3600
    clock.steady += 1

    assert watcher.read().time == clock.wall


def test_samples_keep_their_spacing_when_the_wall_clock_is_set_back(clock):
    watcher = Sampler()
    first = watcher.read()
    clock.wall -= 3600
    clock.steady += 1

    assert watcher.read().time == first.time + 1


def test_a_reader_that_raises_costs_only_its_columns_and_one_warning(monkeypatch, caplog):
    def fail(self, now):
        raise KeyError

    monkeypatch.setattr(HostReader, "read", fail)
    monkeypatch.setattr(GpuReader, "read", fail)
    watcher = Sampler(["GPU-any"], pid=os.getpid())
    watcher.read()

    sample = watcher.read()

    failed = HOST_METRICS | GPU_METRICS
    assert sample.unavailable == dict.fromkeys(failed, "Reading it failed (KeyError).")
    assert set(sample.values) == set(failed | PROCESS_METRICS)
    assert all(sample.values[column] is None for column in failed)
    assert sample.values["process_memory_bytes"] > 0
    assert len(caplog.records) == 1
