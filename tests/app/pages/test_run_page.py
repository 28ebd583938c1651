"""A run's tabs, the form for its labels, and its report."""

import html
import json
import re
import time

import pytest

from fitscope.local.stored.results import LocalResults
from tests.support.full_run import MARKUP, full_run
from tests.support.lab import API, Lab, epoch


@pytest.fixture
def lab(tmp_path):
    lab = Lab(tmp_path)
    yield lab
    lab.context.database.close()


@pytest.fixture(scope="module")
def full(site):
    attempt = site.start_run(name=MARKUP, tags=[MARKUP], note=MARKUP, args=["--token", "hunter24"])
    attempt.send(*full_run())
    attempt.finish()
    return f"/runs/{attempt.run_id}"


def tabs_of(page):
    return dict(re.findall(r'id="tab-(\w+)" href="([^"]+)"', page))


def charts_of(page):
    return re.findall(r'data-chart="[^"]*/charts/(\w+)', page)


def figures_of(report):
    found = re.findall(r"""id="([\w-]+)"[^>]*data-figure='([^']*)'""", report)
    return {name: json.loads(figure) for name, figure in found}


def test_each_tab_has_only_its_own_part_and_users_text_stays_text(site, full):
    pages = {
        name: site.http.get(address).raise_for_status().text
        for name, address in tabs_of(site.http.get(full).text).items()
    }
    assert {name: charts_of(page) for name, page in pages.items() if charts_of(page)} == {
        "overview": ["load", "breakdown"],
        "load": ["load"],
        "epochs": ["metric"],
    }
    for name, words in {
        "overview": "0.9125",
        "lines": "Flame graph",
        "profile": "Profile a few steps",
        "epochs": "Fit 2, epoch 3",
        "output": "data-console",
        "config": "api_key: &#34;***",
        "details": "Settings in effect",
    }.items():
        assert [each for each, page in pages.items() if words in page] == [name]
    for page in pages.values():
        assert "3f2a9c1 on main, with changes" in page
        assert not re.search("<img src=x|hunter2", page)


def test_a_link_to_a_line_has_its_place_on_the_tab(site, full):
    links = re.findall(rf'href="{full}/lines#([^"]+)"', site.http.get(full).text)
    assert {"train.py:3", "data/cut.py:2"} == set(links)
    assert set(links) <= set(re.findall('<tr id="([^"]+)"', site.http.get(f"{full}/lines").text))


def test_tabs_appear_as_they_fill(lab):
    lab.report()
    path = f"/runs/{lab.submit()['runs'][0]['id']}"
    assert list(tabs_of(lab.http.get(path).text)) == ["overview"]
    assert "nothing here yet" in lab.http.get(f"{path}/lines").text
    assert lab.http.get(f"{path}/other").status_code == 404
    assert lab.http.get(f"{API}{path}/report").is_success
    (attempt,) = lab.claim_offers()
    assert list(tabs_of(lab.http.get(path).text)) == ["overview", "load", "details"]
    attempt.send({"type": "output", "text": "Hello\n"})
    assert list(tabs_of(lab.http.get(path).text)) == ["overview", "load", "output", "details"]


def test_an_error_is_on_every_tab(lab):
    attempt = lab.start_run()
    attempt.finish(1, status="failed", message="ValueError: no cats")
    for address in tabs_of(lab.http.get(f"/runs/{attempt.run_id}").text).values():
        assert "ValueError: no cats" in lab.http.get(address).text


def test_a_hang_is_on_every_tab_and_no_end_is_promised(lab):
    attempt = lab.start_run()
    path = f"/runs/{attempt.run_id}"
    progress = {"type": "progress", "fit": 1, "epoch": 4, "epochs": 9, "step": 1, "steps": 40}
    fit = {"type": "fit", "fit": 1, "settings": {"epochs": 9}}
    attempt.send(fit, *(epoch(number, 5, steps=40) for number in (1, 2, 3)), progress)
    assert " left" in lab.http.get(path).text
    hang = {"number": 1, "since": time.time() - 90, "seconds": 90, "is_waiting": True}
    attempt.send({"type": "evidence", "hangs": [hang]})
    for address in tabs_of(lab.http.get(path).text).values():
        page = lab.http.get(address).text
        assert ("Training is stuck" in page, " left" in page) == (True, False)


def test_a_build_shows_its_log_in_place_of_the_charts(lab):
    attempt = lab.start_run()
    path, build = f"/runs/{attempt.run_id}", {"type": "build", "source": "requirements.txt"}
    attempt.send(build)
    for page in (lab.http.get(each).text for each in (path, f"/jobs/{attempt.run['job_id']}")):
        assert ("data-console" in page, charts_of(page)) == (True, [])
        assert "Building its environment from requirements.txt" in page
    attempt.send(build | {"seconds": 12})
    assert charts_of(lab.http.get(path).text) == ["load", "breakdown"]
    assert "in 12.0 s, which is not part of the run" in lab.http.get(f"{path}/details").text


def test_no_line_joins_two_models(site, full):
    figure = site.get(f"{full}/charts/metric")
    assert figure["data"][0]["y"] == [6, 3, None, 6, 3, 2]
    for each in (figure, site.get(f"{full}/charts/breakdown"), site.get(f"{full}/charts/epochs")):
        (mark,) = each["layout"]["shapes"]
        assert (mark["x0"], mark["label"]["text"]) == (2.5, "Stage 2")


@pytest.mark.parametrize("kind", ["runs", "jobs"])
def test_the_owner_edits_the_labels_and_loses_nothing_to_an_error(lab, kind):
    owner, other = lab.join("ada", "submitter"), lab.join("bo", "submitter")
    job = owner.post(f"{API}/jobs", json={"workload": "tabular-mlp"}).json()
    path = f"/{kind}/{(job if kind == 'jobs' else job['runs'][0])['id']}"
    typed = {"name": "Wide net", "tags": "paper, lr sweep", "note": "One\r\nTwo"}
    assert ["edit-labels" in each.get(path).text for each in (owner, other)] == [True, False]
    assert other.post(path, data=typed).status_code == 403

    refused = owner.post(path, data=typed | {"tags": "x" * 101, "note": MARKUP})
    assert (refused.status_code, lab.get(path)["name"]) == (422, "tabular-mlp")
    assert "of up to 100 characters each" in refused.text
    assert 'value="Wide net"' in refused.text
    assert html.unescape(re.search("<textarea[^>]*>([^<]*)", refused.text)[1]) == MARKUP

    assert owner.post(path, data=typed).headers["location"] == path
    saved = lab.get(path)
    assert [saved[key] for key in typed] == ["Wide net", ["paper", "lr sweep"], "One\nTwo"]
    owner.post(path, data=dict.fromkeys(typed, ""))
    assert [lab.get(path)[key] for key in typed] == ["tabular-mlp", [], None]


def test_a_report_has_it_all_and_needs_no_server(site, full):
    response = site.http.get(f"{API}{full}/report")
    assert "attachment" in response.headers["content-disposition"]
    body = re.search("<main.*</main>", response.text, re.S)[0]
    findings = [each["title"] for each in site.get(full)["findings"]]
    assert len(findings) > 1
    for words in (*findings, "cats", "48213", "0.9125", "1,234,567", "api_key:", "data.cut()"):
        assert words in html.unescape(body)
    assert not re.search('<img src=x|hunter2|<form|(href|src|data-chart)="[^#]', body)
    assert figures_of(body)["load"]["data"][0]["y"] == [37] * 3


def test_a_local_runs_report_has_the_figures_of_the_servers(site, full, tmp_path):
    begin = {"type": "begin", "format": 1, "run_id": "0" * 12, "attempt": 1, "source": "command"}
    events = [begin, *full_run(), {"type": "end", "status": "succeeded"}]
    (folder := tmp_path / begin["run_id"]).mkdir()
    lines = (json.dumps({"time": 1, **each}) + "\n" for each in events)
    (folder / "journal.jsonl").write_text("".join(lines))

    def heights(report):
        return {k: [trace["y"] for trace in v["data"]] for k, v in figures_of(report).items()}

    local = heights(LocalResults(tmp_path).export_report(begin["run_id"]))
    assert local == heights(site.http.get(f"{API}{full}/report").text)
    assert list(local) == ["load", "breakdown", "metric-1", "metric-2"]
