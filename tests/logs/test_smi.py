import pytest

from tests.logs.reading import GPU, epochs, found, read

MIB = 2**20
OLD = """\
| NVIDIA-SMI 352.63     Driver Version: 352.63         |
|   0  GeForce GTX 780     Off  | 0000:01:00.0     N/A |                  N/A |
| 45%   61C    P0    N/A /  N/A |   2900MiB /  3071MiB |     N/A      Default |
|    0                  Not Supported                                         |
"""
WIDE = """\
| NVIDIA-SMI 550.54.15              Driver Version: 551.86         CUDA Version: 12.4     |
|   0  NVIDIA GeForce RTX 3060 ...  WDDM  |   00000000:01:00.0  On |                  N/A |
| 87%   71C    P2            160W /  170W |   11000MiB /  12288MiB |     12%      Default |
|   1  NVIDIA A100-SXM4-40GB          Off |   00000000:02:00.0 Off |                    0 |
|ERR!   35C    P0            ERR! /  400W |    9000MiB /  40960MiB |     99%      Default |
|    0   N/A  N/A      1200    C+G   C:\\Windows\\explorer.exe                    N/A      |
|    1   N/A  N/A      4127      C   python                                       4000MiB |
|    1   N/A  N/A      4128      C   python                                       5000MiB |
"""
LISTING = """\
==============NVSMI LOG==============
Driver Version                            : 535.104.05
GPU 00000000:00:04.0
    Product Name                          : Tesla T4
    Performance State                     : P0
    Clocks {} Reasons
        Idle                              : Not Active
        SW Power Cap                      : Active
        HW Slowdown                       : Not Active
            HW Thermal Slowdown           : Not Active
        SW Thermal Slowdown               : {}
    FB Memory Usage
        Total                             : 15360 MiB
        Used                              : 14000 MiB
    BAR1 Memory Usage
        Total                             : 256 MiB
        Used                              : 2 MiB
    Utilization
        Gpu                               : 98 %
        Memory                            : 40 %
    Temperature
        GPU Current Temp                  : 84 C
        GPU Slowdown Temp                 : 93 C
"""


def csv(*loads, memory=9000):
    rows = "".join(f"{load} %, {memory} MiB, [N/A]\n" for load in loads)
    return f"utilization.gpu [%], memory.used [MiB], power.draw [W]\n{rows}"


def test_tables_give_the_load_and_not_the_fan():
    (old,) = read(OLD).evidence.log.cards
    assert (old.name, old.loads, old.memory_used_bytes) == ("GeForce GTX 780", [], 2900 * MIB)
    run = read(WIDE)
    first, second = run.evidence.log.cards
    assert (first.loads, first.power_watts, first.temperature_celsius) == ([12], 160, 71)
    assert (second.loads, second.power_watts, second.power_cap_watts) == ([99], None, 400)
    assert (first.processes, [each.pid for each in second.processes]) == ([], [4127, 4128])
    assert (run.evidence.log.driver_version, found(run)) == ("551.86", ["gpu-shared"])


@pytest.mark.parametrize("section", ["Throttle", "Event"])
def test_only_thermal_and_hardware_slowdowns_count(section):
    calm = read(LISTING.format(section, "Not Active"))
    (card,) = calm.evidence.log.cards
    assert (card.loads, card.temperature_celsius, card.memory_used_bytes) == ([98], 84, 14000 * MIB)
    assert found(calm) == []
    assert found(read(LISTING.format(section, "Active"))) == ["gpu-throttled"]


@pytest.mark.parametrize(
    ("readings", "causes"),
    [
        (csv(0), []),
        (csv(95, 97, 0, 96, 99), []),
        (csv(0, 0, 0, 0, memory=3) + csv(95, 97, 96, 99), []),
        (csv(0, 0, 0, 0, 0, 95, 97, 96, 99), []),
        (csv(0, 0, 80, 0, 0, 0, 75, 0), ["input-bound"]),
        (csv(17, 19, 18, 21, 18), ["small-batch"]),
        (csv(0, 0, 0, 0, 0), ["gpu-idle"]),
        (
            "$ nvidia-smi --query-gpu=index,utilization.gpu --format=csv,noheader,nounits -l 1\n"
            + "".join(f"0, 0\n1, {load}\n" for load in (0, 70, 0, 0, 0, 66)),
            ["input-bound"],
        ),
        (
            "# gpu   pwr gtemp mtemp    sm   mem\n# Idx     W     C     C     %     %\n"
            + "".join(f"    0    43    48     -    {sm}    90\n" for sm in (0, 0, 90, 0, 0)),
            ["input-bound"],
        ),
        ("index, clocks_event_reasons.active\n0, 0x0000000000000040\n", ["gpu-throttled"]),
    ],
)
def test_readings_over_time(readings, causes):
    assert found(read(GPU + epochs(31, 30) + readings)) == causes
