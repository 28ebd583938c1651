import pytest
from pydantic import ValidationError

from fitscope.recording.script_profile import ScriptProfile, SourceFile
from fitscope.runs.flames import lay_out
from fitscope.runs.listing import list_files
from tests.support.timed_lines import TIMED_LINES

PROFILE = ScriptProfile(**TIMED_LINES[-1])


@pytest.fixture
def path(lab):
    attempt = lab.start_run()
    attempt.send(*TIMED_LINES)
    return f"/runs/{attempt.run_id}"


def test_the_api_gives_lines_stacks_and_masked_source(lab, path):
    assert [each["seconds"] for each in lab.get(f"{path}/lines")["lines"]] == [3, 1]
    assert lab.get(path)["evidence"]["lines"]["lines"][0]["file"] == "data/cut.py"
    texts = {each["file"]: each["text"] for each in lab.get(f"{path}/sources")["items"]}
    assert texts["train.py"] == 'import data\npassword = "***"\ndata.cut()\n'
    exported = lab.get(f"{path}/speedscope")
    (profile,), frames = exported["profiles"], exported["shared"]["frames"]
    names = [frames[index]["name"] for index in profile["samples"][0]]
    assert names == ["train.py:3", "cut data/cut.py:2", "numpy.stack"]
    assert (profile["weights"], profile["endValue"]) == ([3, 1], 4)


@pytest.mark.parametrize("page", ["{}/lines", "/api/v1{}/report"])
def test_a_page_shows_source_as_text(lab, path, page):
    html = lab.http.get(page.format(path)).text
    assert "&lt;b&gt;é&lt;/b&gt;" in html
    assert "75%" in html
    assert "hunter22" not in html


def test_a_run_without_lines_says_so(lab):
    response = lab.http.get(f"/api/v1/runs/{lab.start_run().run_id}/lines")
    assert (response.status_code, "not been timed" in response.text) == (404, True)


def test_a_key_of_several_lines_leaves_the_lines_their_numbers():
    key = "\n".join(["A1b2" * 16] * 3)
    text = f'KEY = """-----BEGIN PRIVATE KEY-----\n{key}\n-----END PRIVATE KEY-----"""\nfit()'
    masked = SourceFile(file="a.py", text=text).text
    assert "A1b2" not in masked
    assert masked.split("\n")[5] == "fit()"


def test_a_callee_lies_within_its_caller():
    (flames,) = lay_out(PROFILE).values()
    assert [(each.depth, each.width) for each in flames] == [(0, 1), (1, 0.75), (2, 0.75)]


def test_a_file_without_source_keeps_its_times():
    first, _ = list_files(PROFILE, [], whole=True)
    assert (first.reason, first.lines[0].own.seconds) == ("Its source was not kept.", 3)


def test_a_line_has_the_time_of_its_comprehension_too():
    cut, call = TIMED_LINES[-1]["lines"]
    inner = call | {"function": "<genexpr>", "seconds": 2.5, "waiting_seconds": 2}
    profile = ScriptProfile(**TIMED_LINES[-1] | {"lines": [cut, inner, call]})
    first, _ = list_files(profile, [], whole=True)
    own = first.lines[0].own
    assert (first.file, own.seconds, own.waiting_seconds) == ("train.py", 3.5, 2)
    assert own.phases.preparation == 2


def test_a_stack_of_unknown_frames_is_refused():
    with pytest.raises(ValidationError, match="not in `frames`"):
        ScriptProfile(**TIMED_LINES[-1] | {"frames": []})
