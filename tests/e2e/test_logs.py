from playwright.sync_api import expect

import fitscope
from tests.logs.reading import GPU, SAMPLES, epochs
from tests.support.pages import open_tab


def test_a_pasted_log_becomes_a_run_that_compares(server, browse):
    page = browse(server)
    page.get_by_role("link", name="Paste a log").click()
    page.get_by_label("Log", exact=True).fill("</textarea><b>slow</b>")
    page.get_by_role("button", name="Explain").click()
    expect(page.get_by_role("alert")).to_contain_text("Keras progress lines")
    expect(page.get_by_label("Log", exact=True)).to_have_value("</textarea><b>slow</b>")

    warning = "WARNING:tensorflow:Layer <i>lstm</i> will not use cuDNN kernels /home/zorba/a.py\n"
    page.get_by_label("Log", exact=True).fill(GPU + warning + epochs(30, 20, 20, planned=10))
    page.get_by_role("button", name="Explain").click()
    expect(page.locator("h1")).to_contain_text("Imported")
    quoted = page.locator("#finding-cudnn-fallback .quotes")
    expect(quoted).to_contain_text("<i>lstm</i> will not use cuDNN kernels /home/USER/a.py")
    expect(page.locator("#finish")).to_contain_text("2 min 20 s left")
    expect(page.locator("#epoch-times .bars .point")).to_have_count(3)
    open_tab(page, "Output")
    expect(page.locator("#console")).to_contain_text("Epoch 3/10")

    with fitscope.Client(server.url, server.token) as client:
        other = client.explain(GPU + epochs(9, 5, 5), name="with tanh")
    page.get_by_role("link", name="Compare").click()
    page.get_by_label(f"Compare with tanh {other.id}").check()
    page.get_by_role("button", name="Add selected").click()
    expect(page.locator("main")).to_contain_text("An imported run has the times that Keras printed")

    with fitscope.Client(server.url, server.token) as client:
        metrics = "".join(f" - a{n}: 0.1000" for n in range(45))  # Keras 3 puts these before loss.
        log = epochs(9, 5).replace(" - loss", f"{metrics} - loss") + "Bus error (core dumped)"
        page.goto(f"/runs/{client.explain(log).id}")
    expect(page.locator("main")).to_contain_text("known causes: “Bus error (core dumped)”")
    open_tab(page, "Epochs")
    expect(page.locator("#epochs").get_by_role("columnheader", name="loss")).to_be_visible()

    page.goto("/logs/new")
    content = (SAMPLES / "keras3_windows_native.txt").read_bytes().decode().encode("utf-16")
    file = {"name": "out.log", "mimeType": "text/plain", "buffer": content}
    page.get_by_label("Or a file").set_input_files(file)
    page.get_by_role("button", name="Explain").click()
    expect(page.locator("#finding-gpu-windows-native")).to_be_visible()
