"""`Callback` and `record` in a real notebook kernel."""

import nbformat
from nbclient import NotebookClient

from tests.probe.harness import ENVIRONMENT, PRELUDE, runs_in

CELLS = [
    "from fitscope import Callback, record\nimport faulthandler\nstacks = open('stacks.txt', 'w')",
    f"with record('imports'):\n    exec({PRELUDE!r})\n    model.predict(x, verbose=0)",
    "faulthandler.dump_traceback_later(10, file=stacks)  # to show where, if it hangs\n"
    "_ = model.fit(x, y, epochs=2, verbose=0, callbacks=[Callback('whole')])",
    """
import os, signal
def press_stop(epoch, logs):
    if epoch == 1:
        os.kill(os.getpid(), signal.SIGINT)
stop = keras.callbacks.LambdaCallback(on_epoch_begin=press_stop)
model.fit(x, y, epochs=1000, verbose=0, callbacks=[Callback('stopped'), stop])
""",
]


def test_each_cell_shows_the_summary_of_its_run(tmp_path):
    notebook = nbformat.v4.new_notebook(cells=[nbformat.v4.new_code_cell(cell) for cell in CELLS])
    folders = dict.fromkeys(["FITSCOPE_HOME", "IPYTHONDIR"], str(tmp_path))
    client = NotebookClient(notebook, allow_errors=True, shutdown_kernel="immediate", timeout=200)
    client.execute(cwd=tmp_path, env={**ENVIRONMENT, **folders})

    runs = runs_in(tmp_path)
    endings = [(run.events[0].name, run.events[-1].kind, len(run.of("epoch"))) for run in runs]
    assert endings == [("imports", None, 0), ("whole", None, 2), ("stopped", "interrupted", 1)]
    assert runs[0].of("calls")[-1].calls["predict"].count == 1
    for cell, run in zip(notebook.cells[1:], runs, strict=True):
        (summary,) = [output for output in cell.outputs if output.output_type == "display_data"]
        assert run.events[0].name in summary.data["text/html"]
    assert notebook.cells[-1].outputs[-1].ename == "KeyboardInterrupt"
