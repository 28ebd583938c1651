"""Two commits of one project, from the command to the comparison."""

import json

from benchmarks.server import FITSCOPE
from fitscope.journal.reader import read_events
from tests.support.lab import Lab
from tests.support.repositories import Repo

TRAIN = """\
import json, pathlib, sys
from pipeline import loader
for name in sys.argv[1:]:
    pathlib.Path(name).read_bytes()
pathlib.Path("used.yaml").write_text("a: 1")
pathlib.Path("used.yaml").read_text()
json.load(open("data/sample.json")), open("secrets.yaml").read(), open("large.yaml").read()
import fitscope, time
with fitscope.record() as run:
    for epoch in run.epochs(3):
        for _ in epoch.steps(range(4)):
            time.sleep(0.002)
"""
FILES = {
    "train.py": TRAIN,
    "pipeline/loader.py": "WORKERS = 1\n",
    "base.yaml": "train:\n  lr: 0.1\n  cache: false\npassword: hunter2\n",
    "data/sample.json": '{"patient": "x"}',
    "secrets.yaml": "a: b",
    "large.yaml": "#" * 40_000,
}


def deliver(lab, desk):
    for journal in desk.home.glob("outbox/*/journal.jsonl"):
        events = [(number, event.model_dump()) for number, event in read_events(journal)]
        lab.post(f"/runs/{journal.parent.name}/attempts/1/events", {"after": 0, "events": events})


def test_commits_config_keys_and_source_are_shown(desk, tmp_path):
    repo, runs = Repo(tmp_path / "garments", FILES), []

    def run(*options, **variables):
        command = (FITSCOPE, "run", "--json", "-", *options, "train.py", "base.yaml")
        ended = desk.call(*command, cwd=repo.root, env=desk.environment | variables)
        runs.append(json.loads(ended.stdout))

    first = repo.git("rev-parse", "HEAD")
    run("--name", "before", "--tag", "a,b", "--tag", "c", "--note", "Slow.")
    repo.git("switch", "--create", "fix")
    second = repo.commit({"pipeline/loader.py": "WORKERS = 4\n"})
    (repo.root / "base.yaml").write_text("train:\r\n  lr: 0.1\r\n  cache: true\r\nnew: 1", "utf-16")
    run("--name", "after", SLURM_JOB_ID="91", SLURM_ARRAY_JOB_ID="88", SLURM_ARRAY_TASK_ID="3")

    before, after = runs
    labels = [before[name] for name in ("name", "script", "tags", "note")]
    assert labels == ["before", "train.py", ["a", "b", "c"], "Slow."]
    assert [before["origin"][name] for name in ("commit", "branch", "dirty")] == [
        first,
        "main",
        False,
    ]
    assert [after["origin"][name] for name in ("commit", "dirty", "slurm_job")] == [
        second,
        True,
        "88_3",
    ]
    masked = FILES["base.yaml"].replace("hunter2", '"***"')
    assert before["configs"] == [{"file": "base.yaml", "text": masked}]

    ids = [run["id"] for run in runs]
    said = desk.call(
        FITSCOPE, "label", ids[0], "--name", "old", "--tag", "d", "--untag", "a"
    ).stdout
    assert said == f"{ids[0]} is “old”, tagged b, c, d.\n"

    printed = desk.call(FITSCOPE, "compare", *ids).stdout
    assert "  train.cache (config): false → true\n" in printed
    assert "\n-WORKERS = 1\n+WORKERS = 4\n" in printed

    deliver(lab := Lab(tmp_path / "server"), desk)
    (old,) = lab.get("/runs", q="old slow")["items"]
    assert (old["name"], old["tags"], old["note"]) == ("old", ["b", "c", "d"], "Slow.")
    assert [run["id"] for run in lab.get("/runs", q=second[:7])["items"]] == ids[1:]
    comparison = lab.get("/comparison/report.json", id=ids)["comparison"]
    assert {each["name"]: each["values"] for each in comparison["differences"]} == {
        "Commit": [first[:10], second[:10]],
        "Uncommitted changes": ["no", "yes"],
        "Branch": ["main", "fix"],
        "train.cache (config)": ["false", "true"],
        "password (config)": ["(masked)", "not set"],
        "new (config)": ["not set", "1"],
    }
    assert all(each["expected"] for each in comparison["differences"])
    ((change,),) = (each["files"] for each in comparison["code"])
    assert change["diff"].endswith("b/pipeline/loader.py\n@@ -1 +1 @@\n-WORKERS = 1\n+WORKERS = 4")
    page = lab.http.get("/compare", params={"id": ids}).text
    assert '<span class="added">+WORKERS = 4</span>' in page


def test_watching_for_configs_keeps_no_data_and_never_raises_into_the_script(desk):
    names = ["configs/a.json", "hparams.json", "run1.json"]
    data = ["confidential/a.json", "confusion.json", "experiments/a/patients/b.json", "1.json"]
    for name in names + data:
        desk.write("{}", name)
    desk.write(
        f"""
        import io, os, sys
        class Descriptor:  # as NumPy's integers are
            def __index__(self): return os.open(__file__, os.O_RDONLY)
        io.FileIO(Descriptor()).close()
        sys.audit("open", "a library's own event")
        for name in {names + data}:
            open(name).close()
        """
    )
    desk.run("train.py", "--from=./run1.json")
    assert desk.recorded["status"] == "succeeded"
    assert [each["file"] for each in desk.recorded["configs"]] == names


def test_a_script_gives_the_labels_that_its_command_did_not(desk):
    desk.write(
        """
        import fitscope
        for name in ("first", "second"):
            with fitscope.record(name, tags=["inner", name], note=name):
                pass
        """
    )
    tags = ["inner", "first", "second"]
    desk.run("train.py")
    assert [desk.recorded[each] for each in ("name", "tags", "note")] == ["first", tags, "first"]
    desk.run("--name", "mine", "--tag", "outer", "--note", "Mine.", "train.py")
    labels = [desk.recorded[each] for each in ("name", "tags", "note")]
    assert labels == ["mine", ["outer", *tags], "Mine."]
