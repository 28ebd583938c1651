"""What a local run records of its project."""

import subprocess

from fitscope import workloads
from fitscope.probe.origin import describe_origin


def test_a_run_records_its_scripts_folder_from_wherever_it_starts(desk):
    desk.write("pass", "cats/train.py")
    desk.run("cats/train.py")
    project = describe_origin(desk.folder / "cats" / "train.py")
    assert project["project"] == "cats"
    assert project.items() <= desk.recorded["environment"].items()
    assert project != describe_origin(desk.folder / "old" / "cats" / "train.py")


def test_clones_of_one_repository_are_one_project(tmp_path):
    def clone(name, origin, script="train.py"):
        subprocess.run(["git", "init", "-q", tmp_path / name], check=True)
        subprocess.run(
            ["git", "-C", tmp_path / name, "remote", "add", "origin", origin], check=True
        )
        return describe_origin(tmp_path / name / script)["project_id"]

    first = clone("a", "git@example.org:ada/cats.git")
    assert first == clone("b", "https://ci:token@example.org/ada/cats")
    assert first != clone("c", "git@example.org:ada/dogs.git")
    assert first != clone("d", "git@example.org:ada/cats.git", "baseline/train.py")


def test_a_built_in_has_no_project():
    assert describe_origin(workloads.__file__) == {}


def test_a_folder_that_any_project_has_does_not_name_it(tmp_path):
    assert describe_origin(tmp_path / "cats/src/scripts/train.py")["project"] == "cats"
