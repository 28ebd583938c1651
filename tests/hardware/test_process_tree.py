"""The tests pass in the time of each read, so a busy machine cannot change a percentage."""

import os
import subprocess
import sys
from contextlib import contextmanager

import pytest

from fitscope.hardware.process_table import ProcessStat, ProcTable, PsutilTable
from fitscope.hardware.process_tree import ProcessTree
from fitscope.hardware.reading import Missing

MEGABYTE = 2**20

# Moves on at each line of input. The grandchild uses 0.4 s of CPU time and holds 64 MB.
FAMILY = """
import os, time
print(flush=True); input()
if os.fork() == 0:
    if os.fork() == 0:
        held = b"x" * (64 * 2**20)
        while time.process_time() < 0.4: pass
        print(os.getpid(), flush=True); input()
    else:
        os.wait()
    os._exit(0)
os.wait()
print(flush=True); input()
"""


@contextmanager
def running(source):
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    with subprocess.Popen([sys.executable, "-S", "-c", source], text=True, **pipes) as process:
        process.stdout.readline()
        yield process


def advance(process):
    print(file=process.stdin, flush=True)
    return process.stdout.readline()


@pytest.mark.parametrize("table", [lambda _: ProcTable(), PsutilTable], ids=["proc", "psutil"])
def test_a_grandchild_is_counted_once_while_it_lives_and_after_it_ends(table):
    with running(FAMILY) as root:
        tree = ProcessTree(root.pid, cores=2, table=table(root.pid))
        alone = tree.read(0)
        grandchild = int(advance(root))
        owned = [tree.owns(pid) for pid in (grandchild, os.getpid())]
        together = tree.read(100)
        advance(root)
        afterwards = tree.read(200)
        advance(root)

    def seconds(reading):
        return reading["process_cpu_percent"] / 100 * 2 * 100

    assert owned == [True, False]
    assert alone["process_cpu_percent"] is None
    assert 0.35 <= seconds(together) < 0.7
    assert seconds(afterwards) < 0.2
    assert together["process_memory_bytes"] > alone["process_memory_bytes"] + 64 * MEGABYTE
    assert 0 < afterwards["process_memory_bytes"] < 32 * MEGABYTE


def test_a_child_that_lives_between_two_samples_is_counted():
    with running(FAMILY) as root:
        tree = ProcessTree(root.pid, cores=1)
        tree.read(0)
        advance(root)
        advance(root)
        reading = tree.read(1)
        advance(root)

    assert 35 <= reading["process_cpu_percent"] < 70


def test_an_ended_run_is_missing_and_not_idle():
    with running("print(flush=True); input()") as root:
        tree = ProcessTree(root.pid, cores=1)
        tree.read(0)
        advance(root)
        os.waitid(os.P_PID, root.pid, os.WEXITED | os.WNOWAIT)
        zombie = tree.read(1)
    readings = [zombie, tree.read(2), ProcessTree(root.pid, cores=1).read(0)]

    assert [type(value) for reading in readings for value in reading.values()] == [Missing] * 6


def test_brackets_and_spaces_in_a_process_name_do_not_shift_the_fields():
    rename = "open('/proc/self/comm', 'wb', 0).write(b'a) Z 1 (b'); print(flush=True); input()"
    with running(rename) as process:
        stat = ProcTable().stat(process.pid)
        advance(process)

    assert (stat.parent, stat.zombie) == (os.getpid(), False)


class FakeTable(dict):
    stat = dict.get

    def put(self, pid, parent, own=0.0, reaped=0.0, started=0):
        self[pid] = ProcessStat(parent, started, own, reaped, MEGABYTE, zombie=False)

    def newcomers(self, members, now):
        return [pid for pid, stat in self.items() if pid not in members and stat.parent in members]


@pytest.fixture
def family():
    """Process 10 and its child 11, which has used 5 s so far, read once at time 0."""
    table = FakeTable()
    table.put(10, parent=1)
    table.put(11, parent=10, own=5)
    tree = ProcessTree(10, cores=4, table=table)
    tree.read(0)
    return table, tree


def test_100_percent_means_all_usable_cores(family):
    table, tree = family
    table.put(10, parent=1, own=1)
    table.put(11, parent=10, own=7)

    assert tree.read(1) == {"process_cpu_percent": 75, "process_memory_bytes": 2 * MEGABYTE}


def test_a_read_too_soon_has_no_rate_and_loses_no_time(family):
    table, tree = family
    table.put(10, parent=1, own=1)

    assert tree.read(0.01)["process_cpu_percent"] is None
    assert tree.read(1)["process_cpu_percent"] == 25


def test_an_orphan_stays_in_the_tree_and_its_end_cancels_nothing(family):
    table, tree = family
    table.put(11, parent=1, own=6)
    assert tree.read(1)["process_cpu_percent"] == 25

    del table[11]
    table.put(10, parent=1, own=2)
    assert tree.read(2)["process_cpu_percent"] == 50


def test_a_stranger_that_reuses_a_pid_is_left_out(family):
    table, tree = family
    table.put(11, parent=1, own=900, started=7)

    assert tree.read(1) == {"process_cpu_percent": 0, "process_memory_bytes": MEGABYTE}
    assert not tree.owns(11)


def test_a_child_reaped_in_the_middle_of_a_read_is_not_counted_twice(family):
    table, tree = family

    def stat(pid):
        if pid == 11 and table.pop(11, None):
            table.put(10, parent=1, reaped=6)
        return table.get(pid)

    table.stat = stat

    assert [tree.read(now)["process_cpu_percent"] for now in (1, 2)] == [25, 0]
