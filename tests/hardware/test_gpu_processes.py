"""The child process plays the run; the pytest process plays somebody else's."""

import os
from types import SimpleNamespace

import psutil
import pytest

from fitscope.hardware import gpu_processes
from fitscope.hardware.sampler import GpuProcess

NO_SUCH_PID = 2**22 + 1  # Above Linux's highest possible pid.


def others(sample):
    return sample.values["gpu_other_processes"], sample.values["gpu_other_memory_bytes"]


@pytest.mark.parametrize("container", [False, True])
def test_others_are_named_and_the_run_is_left_out(driver, child, container):
    driver.set(0, processes=[(child.pid, 5000), (os.getpid(), 300), (NO_SUCH_PID, 20)])
    child.watch(driver.uuids, pid=child.pid, container=container)

    sample = child.read()

    assert others(sample) == (2, 320)
    assert sample.other_processes == [
        GpuProcess(os.getpid(), psutil.Process().name(), 300),
        GpuProcess(NO_SUCH_PID, None, 20),
    ]


def test_the_runs_children_are_its_own(driver, child):
    driver.set(0, processes=[(child.pid, 5000)])
    child.watch(driver.uuids, pid=os.getpid())

    assert others(child.read()) == (0, 0)


def test_others_are_counted_before_the_run_reaches_the_card(driver, child):
    driver.set(0, processes=[(os.getpid(), 300)])
    child.watch(driver.uuids, pid=child.pid)

    assert others(child.read()) == (1, 300)


def test_one_unknown_size_makes_the_total_unknown(driver, child):
    driver.set(0, processes=[(os.getpid(), None), (child.pid, 300)])
    child.watch(driver.uuids)

    sample = child.read()

    assert others(sample) == (2, None)
    assert [other.memory_bytes for other in sample.other_processes] == [None, 300]
    assert "memory for each process" in sample.unavailable["gpu_other_memory_bytes"]


@pytest.mark.parametrize(
    "host_pid", [NO_SUCH_PID, os.getpid(), 0, 2**32 - 1], ids=["free", "taken", "zero", "huge"]
)
def test_in_a_container_the_run_is_not_mistaken_for_a_stranger(driver, child, host_pid):
    driver.set(0, processes=[(host_pid, 5000)])
    child.watch(driver.uuids, pid=child.pid, container=True)

    sample = child.read()

    assert (others(sample), sample.other_processes) == ((None, None), [])
    assert "container" in sample.unavailable["gpu_other_processes"]
    assert sample.values["gpu_percent"] == 50


def test_in_a_container_an_empty_card_has_no_others(driver, child):
    child.watch(driver.uuids, pid=child.pid, container=True)

    assert others(child.read()) == (0, 0)


def test_an_idle_container_counts_processes_but_does_not_guess_their_names(driver, child):
    driver.set(0, processes=[(os.getpid(), 300)])
    child.watch(driver.uuids, container=True)

    assert child.read().other_processes == [GpuProcess(os.getpid(), None, 300)]


def test_a_process_listed_twice_counts_once(driver, child):
    driver.set(0, processes=[(NO_SUCH_PID, 300), (NO_SUCH_PID, 20)])
    child.watch(driver.uuids)

    assert others(child.read()) == (1, 320)


def test_a_child_still_listed_after_its_exit_stays_the_runs():
    alive = {NO_SUCH_PID}
    sorter = gpu_processes.OccupantSorter(owns=alive.__contains__)
    sorter.sort([(NO_SUCH_PID, 300)])

    alive.clear()

    assert sorter.sort([(NO_SUCH_PID, 300)]) == (True, [])


@pytest.mark.parametrize(("inode", "on_host"), [(4026531836, True), (4026532512, False)])
def test_the_hosts_pid_namespace_is_known_by_its_inode(monkeypatch, inode, on_host):
    links = {"/proc/self/ns/pid": SimpleNamespace(st_ino=inode)}
    monkeypatch.setattr(gpu_processes, "os", SimpleNamespace(stat=links.__getitem__))

    assert gpu_processes.in_host_pid_namespace() is on_host
