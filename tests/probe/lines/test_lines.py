"""Whole scripts under the sampler. A planted cost is timed by the script, and not assumed."""

import json

import pytest

from fitscope.probe.lines.stacks import Stack
from fitscope.probe.lines.tally import MOST_STACKS, Tally
from fitscope.probe.places import Place, user_path
from fitscope.recording.script_profile import ScriptProfile
from fitscope.worker.process import headless_plots
from tests.probe.harness import boot_without_packages

SPIN = """import time
def spin(seconds):
    end = time.time() + seconds
    while time.time() < end: pass
"""


def profile_of(outcome):
    assert (outcome.code, outcome.notices[1:]) == (0, []), outcome.stderr
    return outcome.of("script_profile")[-1]


def line_with(profile, text):
    return next(each for each in profile.lines if text in (each.text or ""))


def test_work_and_waiting_go_to_their_lines_in_any_module(tmp_path):
    (tmp_path / "helpers.py").write_text(SPIN)
    (tmp_path / "unused.py").write_text("print('never')")
    source = """
        import json, time, helpers
        marks = [time.time()]
        helpers.spin(0.9); marks.append(time.time())
        time.sleep(0.6); marks.append(time.time())
        json.dumps([[1.5] * 100] * 5000, indent=1); marks.append(time.time())
        print([(b - a) / (marks[-1] - marks[0]) for a, b in zip(marks, marks[1:])])
    """
    outcome = boot_without_packages(tmp_path, source)
    profile = profile_of(outcome)
    spin, sleep, dump = (line_with(profile, text) for text in ("while", "sleep", "dumps"))
    shares = [each.seconds / profile.seconds for each in (spin, sleep, dump)]
    assert shares == pytest.approx(json.loads(outcome.stdout), abs=0.1)
    assert (spin.file, spin.function, dump.library) == ("helpers.py", "spin", "json.dumps")
    assert sleep.waiting_seconds > 0.8 * sleep.seconds
    assert spin.waiting_seconds / spin.seconds < sleep.waiting_seconds / sleep.seconds
    assert {each.file for each in outcome.of("source")} == {"train.py", "helpers.py"}


def test_a_threads_time_is_kept_apart_and_the_sampler_is_not_among_the_threads(tmp_path):
    source = SPIN + (
        "import threading\nprint(threading.active_count())\n"
        "thread = threading.Thread(target=spin, args=(0.5,))\nthread.start()\nthread.join()\n"
    )
    outcome = boot_without_packages(tmp_path, source)
    profile = profile_of(outcome)
    assert outcome.stdout == "1\n"
    assert line_with(profile, "while").in_background
    assert sum(e.seconds for e in profile.lines if not e.in_background) <= profile.seconds + 0.01


@pytest.mark.parametrize(
    ("code", "words"),
    [
        ("import sys\ndef trace(*_): return trace\nsys.settrace(trace)\nspin(0.3)", "debugger"),
        (
            "import multiprocessing\nwith multiprocessing.get_context('fork').Pool(2) as pool:\n"
            "    pool.map(time.sleep, [0.4, 0.4])",
            "other processes",
        ),
    ],
)
def test_what_cannot_be_seen_is_said(tmp_path, code, words):
    (sentence,) = profile_of(boot_without_packages(tmp_path, SPIN + code)).unseen
    assert words in sentence


@pytest.mark.parametrize("harm", ["os.remove('late.py')", "open('late.py', 'w').write('new = 1')"])
def test_source_that_is_not_what_ran_is_not_shown(tmp_path, harm):
    (tmp_path / "late.py").write_text(SPIN)
    source = "import os\ncode = compile(open('late.py').read(), 'late.py', 'exec')\n"
    source += f"{harm}\nexec(code)\nspin(0.3)"
    outcome = boot_without_packages(tmp_path, source)
    (late,) = (each for each in outcome.of("source") if each.file == "late.py")
    costliest = profile_of(outcome).lines[0]
    assert (late.text, bool(late.reason)) == (None, True)
    assert (costliest.file, costliest.line, costliest.text) == ("late.py", 4, None)


def test_it_can_be_turned_off(tmp_path):
    outcome = boot_without_packages(tmp_path, SPIN + "spin(0.1)", accounting=False)
    assert outcome.of("script_profile") + outcome.of("source") == []


def test_the_profile_stops_growing():
    tally, sizes = Tally(), []
    for number in range(20 * MOST_STACKS):
        places = (Place("a.py", number, "f"), Place("b.py", number, "g"))
        tally.add(Stack(places, None, False), 13, 0)
        if (number + 1) % (10 * MOST_STACKS) == 0:
            tally.assign_recent("steady")
            sizes.append(len(json.dumps(tally.fields("steady"))))
    assert ScriptProfile(**tally.fields("steady")).seconds == 20 * MOST_STACKS * 13 > 3 * 86400
    assert sizes[1] < sizes[0] + 100 < 500_000


def test_a_package_installed_to_any_folder_is_a_library(tmp_path, tmp_path_factory):
    target = tmp_path_factory.mktemp("target")
    (target / "spinner-1.dist-info").mkdir()
    (target / "spinner.py").write_text(SPIN)
    source = f"import sys\nsys.path.append({str(target)!r})\nimport spinner\nspinner.spin(0.3)"
    outcome = boot_without_packages(tmp_path, source)
    assert profile_of(outcome).lines[0].library == "spinner.spin"
    assert [each.file for each in outcome.of("source")] == ["train.py"]


def test_what_starts_a_queued_run_is_not_the_users_code():
    assert user_path(headless_plots.__file__, "__main__") is None
