import os

import pytest

from fitscope.hardware import cpu
from fitscope.hardware.cgroup import Quota, find_quota


@pytest.fixture
def quota_of(tmp_path):
    """Lays out /proc/self/cgroup and files under /sys/fs/cgroup, and finds the quota there."""

    def find(membership, files):
        contents = {f"sys/fs/cgroup/{name}": text for name, text in files.items()}
        for name, text in (contents | {"proc/self/cgroup": membership}).items():
            (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
            (tmp_path / name).write_text(text + "\n")
        return find_quota(tmp_path)

    return find


def test_v2_takes_the_tightest_quota_above_the_process_and_that_groups_usage(quota_of):
    files = {
        "a/cpu.max": "400000 100000",
        "a/b/cpu.max": "75000 50000",
        "a/b/cpu.stat": "usage_usec 2500000\nuser_usec 2000000",
        "a/b/c/cpu.max": "max 100000",
        "a/b/c/cpu.stat": "usage_usec 1",
        "neighbour/cpu.max": "1000 100000",
    }

    quota = quota_of("0::/a/b/c", files)

    assert (quota.cores, quota.used_seconds()) == (1.5, 2.5)


@pytest.mark.parametrize("folder", ["docker/abc/", ""], ids=["on the host", "in the container"])
def test_v1_is_found_wherever_the_group_is_mounted(quota_of, folder):
    files = {
        f"cpu/{folder}cpu.cfs_quota_us": "50000",
        f"cpu/{folder}cpu.cfs_period_us": "100000",
        f"cpuacct/{folder}cpuacct.usage": "3000000000",
    }

    quota = quota_of("4:cpuset:/\n3:cpu,cpuacct:/docker/abc\n0::/", files)

    assert (quota.cores, quota.used_seconds()) == (0.5, 3.0)


@pytest.mark.parametrize(
    ("membership", "files"),
    [
        ("0::/", {"cpu.max": "max 100000"}),
        ("0::/", {"cpu.max": "100000 0"}),
        ("1:cpu:/", {"cpu/cpu.cfs_quota_us": "-1", "cpu/cpu.cfs_period_us": "100000"}),
        ("nonsense", {}),
    ],
)
def test_unlimited_or_unreadable_groups_have_no_quota(quota_of, membership, files):
    assert quota_of(membership, files) is None


def test_a_system_without_cgroups_has_no_quota(tmp_path):
    assert find_quota(tmp_path) is None


def test_unreadable_usage_is_unknown(quota_of):
    assert quota_of("0::/", {"cpu.max": "100000 100000"}).used_seconds() is None


def test_the_allowance_is_the_tighter_of_quota_and_affinity(monkeypatch, tmp_path):
    monkeypatch.setattr(cpu, "find_quota", lambda pid: Quota(0.5, tmp_path, tmp_path))
    assert cpu.find_allowance().cores == 0.5

    monkeypatch.setattr(cpu, "find_quota", lambda pid: Quota(100_000, tmp_path, tmp_path))
    original = os.sched_getaffinity(0)
    os.sched_setaffinity(0, {max(original)})
    try:
        allowance = cpu.find_allowance()
    finally:
        os.sched_setaffinity(0, original)
    assert (allowance.cpus, allowance.cores) == ({max(original)}, 1)
