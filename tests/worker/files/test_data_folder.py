import pytest

from fitscope.jobs.request import JobRequest
from fitscope.schemas.field_errors import InvalidError
from fitscope.worker.files.data_folder import find_data_folder, link_data_folder
from fitscope.workloads.faults import SetupError
from tests.worker.environments.bench import write_files

PROJECT = {"train.py": "", "data/.gitkeep": "", "data/sample.csv": "", "lib/loader.py": ""}


@pytest.fixture
def link(tmp_path):
    data = write_files(tmp_path / "a=b", {"all.csv": "1"})
    work = write_files(tmp_path / "up/work", PROJECT)
    return lambda given: link_data_folder(find_data_folder(given.format(data), []), work)


@pytest.mark.parametrize("place", ["data/cats", "../data", "lib\\images", "./é b/"])
def test_the_script_finds_it_at_the_place_that_the_job_gives(link, tmp_path, place):
    link(f"{place}={{}}")
    assert (tmp_path / "up/work" / place.replace("\\", "/") / "all.csv").read_text() == "1"


def test_it_is_never_mixed_with_the_projects_own_sample(link, tmp_path):
    assert "in place of the 1 file that" in link("{}")
    assert [each.name for each in (tmp_path / "up/work/data").iterdir()] == ["all.csv"]


@pytest.mark.parametrize(
    ("given", "words"),
    [
        ("{}/gone", "There is no folder"),
        ("lib={}", "has “lib/loader.py”"),
        ("../work={}", "cannot be put"),
        ("train.py/a={}", "has “train.py”"),
    ],
)
def test_a_fault_is_named(link, given, words):
    with pytest.raises(SetupError, match=words):
        link(given)


@pytest.mark.parametrize("given", ["data", "=/a", "../../a=/a", "a/../..=/a", "a=b", "/a\nb"])
def test_a_request_needs_a_whole_path_and_a_place_near_the_script(given):
    with pytest.raises(InvalidError, match="data_folder: "):
        JobRequest.read(workload="a", data_folder=given)
