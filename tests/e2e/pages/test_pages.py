"""The pages in real Chromium."""

import pytest
from playwright.sync_api import expect

from benchmarks.server import Server, wait_for
from tests.support.accessibility import serious_violations
from tests.support.pages import last_epoch_shown, open_tab, wait_for_epoch
from tests.support.scripts import CLOCKED, ENDLESS_TRAINING, start

LOAD = "document.getElementById('load')"
# Pauses and zooms are tried against the many updates of a page on another machine than its run.
ELSEWHERE = """new MutationObserver(() => document.body?.removeAttribute("data-sparing"))
  .observe(document, {subtree: true, childList: true, attributeFilter: ["data-sparing"]})"""
MARKUP = "<img src=x onerror=alert(1)><b>bold</b>"


@pytest.fixture
def live_run(server):
    path = start(server, ENDLESS_TRAINING)
    server.until(path, lambda run: run["epochs_done"] >= 3)
    yield path
    server.api.delete(path)


def test_zoom_and_focus_survive_updates_and_pause_holds_them(server, browse, live_run):
    page = browse(server)
    page.add_init_script(ELSEWHERE)
    page.goto(live_run)
    expect(page.locator("#finding-slow-callback")).to_be_visible()
    plot = page.locator("#load .nsewdrag").first
    # At the top of the window, the browser holds it still as findings above it come and go.
    plot.evaluate("element => scrollBy(0, element.getBoundingClientRect().top - 90)")
    box = plot.bounding_box()
    page.mouse.move(box["x"] + 100, box["y"] + 40)
    page.mouse.down()
    page.mouse.move(box["x"] + 400, box["y"] + 45, steps=4)
    page.mouse.up()
    page.wait_for_function(f"() => {LOAD}.layout.xaxis.autorange === false")
    zoom = page.evaluate(f"{LOAD}.layout.xaxis.range")
    page.get_by_role("button", name="Run again").focus()
    wait_for_epoch(page, last_epoch_shown(page) + 5)
    assert page.evaluate(f"{LOAD}.layout.xaxis.range") == pytest.approx(zoom)
    expect(page.get_by_role("button", name="Run again")).to_be_focused()

    plot.evaluate("element => scrollBy(0, element.getBoundingClientRect().top - 90)")
    page.mouse.dblclick(box["x"] + 200, box["y"] + 40)
    page.wait_for_function(f"() => {LOAD}.layout.xaxis.range[1] > {zoom[1] + 1}")

    page.get_by_role("button", name="Live").click()
    shown = last_epoch_shown(page)
    done = server.get(live_run)["epochs_done"]
    server.until(live_run, lambda run: run["epochs_done"] >= done + 7)
    assert last_epoch_shown(page) == shown
    page.get_by_role("button", name="Paused").click()
    wait_for_epoch(page, done + 7)
    page.set_viewport_size({"width": 1280, "height": 300})
    open_tab(page, "Output")
    console = page.get_by_label("Console output")
    expect(console).to_contain_text(f"Epoch {server.get(live_run)['epochs_done'] + 3}/")
    above, hidden = console.evaluate("pre => [pre.scrollTop, pre.scrollHeight - pre.clientHeight]")
    assert above == pytest.approx(hidden, abs=1) != 0  # It has followed the end of the output.


def test_an_update_that_was_on_its_way_is_not_shown_after_a_pause(server, browse, live_run):
    page = browse(server)
    page.add_init_script(ELSEWHERE)
    page.goto(live_run)
    held = []
    page.route(f"**{live_run}", lambda route: held.append(route))
    # Playwright calls a route's handler only while the test is inside one of its calls.
    wait_for(lambda: page.title() and held, "an update to be on its way")
    page.get_by_role("button", name="Live").click()
    shown = last_epoch_shown(page)
    done = server.get(live_run)["epochs_done"]
    server.until(live_run, lambda run: run["epochs_done"] >= done + 2)
    with page.expect_event("requestfinished", lambda asked: asked.url.endswith(live_run)):
        held[0].continue_()
    server.until(live_run, lambda run: run["epochs_done"] >= done + 5)
    assert last_epoch_shown(page) == shown


def test_beside_a_cpu_run_a_page_says_that_it_is_slow_and_stays_live(server, browse, live_run):
    page = browse(server, viewport={"width": 1280, "height": 400})
    page.goto(live_run)
    expect(page.get_by_text("Updating slowly")).to_be_visible()
    page.wait_for_function("() => document.getElementById('breakdown').data")
    wait_for_epoch(page, done := server.get(live_run)["epochs_done"] + 2)
    page.locator("#breakdown").scroll_into_view_if_needed()
    page.wait_for_function(f"() => document.getElementById('breakdown').data[0].x.at(-1) >= {done}")
    server.api.post(f"{live_run}/cancel")
    expect(page.locator("h1")).to_contain_text("Cancelled")
    expect(page.get_by_text("Updating slowly")).to_be_hidden()


def test_a_dozen_tabs_all_stay_live(server, browse, live_run):
    context = browse(server).context
    tabs = [context.new_page() for _ in range(12)]
    for tab in tabs:
        tab.goto("/runs")
        expect(tab.locator("tbody tr").first).to_contain_text("Running")
    tabs[-1].goto(live_run)
    tabs[-1].get_by_role("button", name="Cancel").click()
    for tab in tabs[:-1]:
        expect(tab.locator("tbody tr").first).to_contain_text("Cancelled")


def test_a_page_reconnects_without_a_gap(tmp_path, browse):
    with Server(tmp_path, flags=["--no-worker"]) as server:
        job = server.submit("tabular-mlp")
        page = browse(server)
        page.goto(f"/jobs/{job['id']}")
        expect(page.locator("#waiting")).to_contain_text("No worker is online")
        server.stop()
        expect(page.get_by_role("status")).to_contain_text("Connection lost")
        with Server(tmp_path, flags=["--no-worker"]) as unseen:  # The same data, on another port.
            unseen.api.post(f"/jobs/{job['id']}/cancel")
        server.start()
        expect(page.locator("h1")).to_contain_text("Cancelled")
        expect(page.get_by_role("status", include_hidden=True)).to_be_empty()


def test_a_page_is_live_though_its_shared_worker_failed_to_load(server, browse):
    job = server.submit("tabular-mlp", epochs=1000)
    server.api.post(f"/jobs/{job['id']}/cancel")
    page = browse(server)
    page.add_init_script(
        "window.SharedWorker = class extends SharedWorker {"
        " constructor(_, options) { super('/static/js/absent.js', options) } }"
    )
    page.goto(f"/jobs/{job['id']}")
    server.finished(f"/jobs/{job['id']}")
    server.api.delete(f"/jobs/{job['id']}").raise_for_status()
    expect(page.locator("h1")).not_to_contain_text("tabular-mlp")


def test_upload_by_keyboard_and_users_text_stays_text(server, browse, tmp_path):
    named = f'"mse", metrics=[keras.metrics.MeanAbsoluteError(name={MARKUP!r})])'
    script = tmp_path / "<i>mine.py"
    script.write_text(f"print({MARKUP!r})\n" + CLOCKED.replace('"mse")', named).replace("</b>", ""))
    page = browse(server)
    page.goto("/jobs/new")
    page.get_by_label("File to upload").set_input_files(script)
    page.get_by_label("Name", exact=True).fill(MARKUP)
    page.get_by_label("Batch sizes").fill("0")
    page.keyboard.press("Enter")
    expect(page.get_by_label("Batch sizes")).to_be_focused()
    expect(page.get_by_label("<i>mine.py")).to_be_checked()
    page.get_by_label("Batch sizes").fill("32")
    page.keyboard.press("Enter")
    expect(page.locator("h1")).to_have_text(f"{MARKUP} Succeeded")
    page.get_by_role("link", name="Open this run").click()
    page.wait_for_url("**/runs/*")
    path = page.url.removeprefix(server.url)
    open_tab(page, "Output")
    expect(page.get_by_label("Console output")).to_contain_text(MARKUP)
    open_tab(page, "Epochs")
    page.get_by_label("Metric", exact=True).select_option(index=1)
    expect(page.locator("#metric .legendtext")).to_have_text(MARKUP.replace("</b>", ""))
    assert page.locator("main img, main i").count() == 0

    page.once("dialog", lambda dialog: dialog.accept())
    page.get_by_role("button", name="Delete").click()
    page.wait_for_url("**/runs")
    assert server.api.get(path).status_code == 404


def test_every_page_is_accessible_and_fits_a_phone_in_the_dark(server, browse):
    job = server.submit(server.upload(CLOCKED), batch_sizes=[8, 64], epochs=2)
    server.finished(f"/jobs/{job['id']}")
    page = browse(server, viewport={"width": 360, "height": 740}, color_scheme="dark")
    paths = ["/jobs/new", "/jobs", "/runs", "/devices", "/logs/new", "/admin", "/sign-in"]
    for path in [*paths, f"/jobs/{job['id']}", f"/runs/{job['runs'][0]['id']}"]:
        page.goto(path)
        assert serious_violations(page) == []
        assert page.evaluate("document.documentElement.scrollWidth") <= 360, path
    assert page.evaluate(f"{LOAD}.layout.paper_bgcolor") == "#151a24"
    page.get_by_role("button", name="Switch between light and dark").click()
    page.wait_for_function(f"() => {LOAD}.layout.paper_bgcolor == '#ffffff'")
    assert serious_violations(page) == []
