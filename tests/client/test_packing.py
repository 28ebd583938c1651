"""Which files of a folder are sent. The secrets are constructed."""

import os
import shutil

import pytest

from fitscope.client.packing import archive, choosing
from fitscope.errors import FitscopeError
from fitscope.workloads.project import open_project
from tests.support.repositories import Repo
from tests.worker.environments.bench import write_files

RULES = {
    ".gitignore": "\ufeff*.log\r\n/out/\r\ndata/*\r\n!data/small/\r\nbuild\r\n!build/kept.py\r\n",
    "deep/.gitignore": "!wanted.log\n!inner\n# a.py\nlocal.py\n**/x/*.bin\n",
}
SENT = ["train.py", "deep/out/a.py", "data/small/a.csv", "deep/wanted.log", "local.py", "é b/a.py"]
IGNORED = ["a.log", "out/a.py", "data/big/a.csv", "data/small/a.log", "build/kept.py"]
IGNORED += ["deep/inner/a.log", "deep/local.py", "deep/y/x/a.bin"]


def choose(folder):
    return choosing.choose_files(folder, folder / "home")


def names(folder):
    return set(choose(folder).files)


def test_gitignore_is_read_as_git_reads_it_in_a_repository_and_outside_one(tmp_path):
    repo = Repo(tmp_path / "a", RULES)
    repo.write(dict.fromkeys(SENT + IGNORED, ""))
    by_git = repo.git("ls-files", "-z", "--cached", "--others", "--exclude-standard").split("\0")
    assert names(repo.root) == {*RULES, *SENT} == set(by_git) - {""}
    shutil.rmtree(repo.root / ".git")
    assert names(repo.root) == {*RULES, *SENT}


def test_a_folder_in_a_repository_has_its_rules_its_commit_and_what_it_tracks(tmp_path):
    repo = Repo(tmp_path / "a", {"sub/train.py": "", "sub/data/tracked.csv": "", "sub/gone.py": ""})
    commit = repo.commit({".gitignore": "data/\nscratch/"})
    repo.write({"sub/data/new.csv": "", "sub/gone.py": None, "sub/mine": "", "scratch/try.py": ""})
    repo.write({".git/info/exclude": "mine"})
    Repo(repo.root / "sub/nested", {".gitignore": "*.log", "data/a.py": ""}).write({"a.log": ""})
    choice = choose(repo.root / "sub")
    nested = {"nested/.gitignore", "nested/data/a.py"}
    assert set(choice.files) == {"train.py", "data/tracked.csv", *nested}
    origin = archive.find_origin(choice)
    assert (origin.project, origin.commit, origin.dirty) == ("sub", commit, True)
    ignored = choose(repo.root / "scratch")
    assert (set(ignored.files), archive.find_origin(ignored).commit) == ({"try.py"}, None)


def test_tools_folders_and_secrets_stay_even_if_git_tracks_them(tmp_path):
    secrets = {".env": "", "a/.env.local": "", "prod.env": "", "kaggle.json": ""}
    secrets["account.json"] = '{"private_key": "-----BEGIN PRIVATE KEY-----\\nconstructed"}'
    litter = ["env/pyvenv.cfg", "env/a.py", "tf/conda-meta/a", "a/__pycache__/a.pyc", "home/token"]
    sent = ["train.py", ".env.example", "config.json", "my.env/a.py", "venv/a.py"]
    choice = choose(Repo(tmp_path / "a", secrets | dict.fromkeys(litter + sent, "")).root)
    assert (set(choice.files), set(choice.secrets)) == (set(sent), set(secrets))
    assert "“.env”" in choice.describe()[1]


def test_a_link_is_followed_only_to_what_is_sent(tmp_path):
    folder = write_files(tmp_path / "a", {"lib/a.py": "1", ".env": "", "../outside/b.py": ""})
    links = {"b.py": "lib/a.py", "alias": "lib", "out": "../outside", "env.txt": ".env", "up": "."}
    for name, target in (links | {"loop": "loop"}).items():
        (folder / name).symlink_to(target)
    os.mkfifo(folder / "pipe")
    choice = choose(folder)
    assert set(choice.files) == {"lib/a.py", "b.py", "alias/a.py"}
    assert set(choice.links) == {"out", "env.txt", "up", "loop"}


def test_the_same_content_gives_the_same_bytes_and_unpacks_as_it_was(tmp_path):
    packed, files = [], {"only/train.py": "1", "only/é.sh": "2"}
    for number in (1, 2):
        folder = write_files(tmp_path / str(number) / "a", files)
        os.utime(folder / "only/train.py", (number, number))
        (folder / "only/é.sh").chmod(0o700 + number)
        with archive.zipped(choose(folder)) as path, open_project(path) as project:
            packed.append(path.read_bytes())
            project.unpack(tmp_path / "out", lambda: None)
    assert packed[0] == packed[1]
    assert {name: (tmp_path / "out" / name).read_text() for name in files} == files
    assert os.access(tmp_path / "out/only/é.sh", os.X_OK)


def test_too_much_is_refused_with_its_largest_parts(tmp_path, monkeypatch):
    write_files(tmp_path, dict.fromkeys(["train.py", "data/raw/a", "data/raw/b", "m.keras"], ""))
    for name in ("data/raw/a", "data/raw/b", "m.keras"):
        os.truncate(tmp_path / name, 2**30)
    with pytest.raises(
        FitscopeError, match=r"data/raw \(2 GiB\) and m.keras \(1 GiB\)\..*--data-f"
    ):
        choose(tmp_path)
    monkeypatch.setattr(choosing, "MAX_UNPACKED_FILES", 3)
    with pytest.raises(FitscopeError, match=r"limit of 3 files.*data/raw \(at least 2 files\)"):
        choose(tmp_path)
