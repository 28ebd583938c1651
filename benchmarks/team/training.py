"""A training that keeps a ledger of its own, against which fitscope's record is checked.

It ends after EPOCHS, but not while the file LEDGER.hold exists.
"""

import os
import time

import fitscope

LEDGER = "ledger"
EPOCHS = 3
FAILS = False


def note(epochs_done: int) -> None:
    with open(LEDGER, "a") as ledger:
        ledger.write(f"{os.getpid()} {epochs_done}\n")


note(done := 0)
with fitscope.record() as run:
    while done < EPOCHS or (os.path.exists(f"{LEDGER}.hold") and done < 1500):
        with run.epoch() as epoch:
            with epoch.step(batch_size=8):
                time.sleep(0.1)
            epoch.log(pid=os.getpid())
        note(done := done + 1)
if FAILS:
    raise ValueError("The script's own failure")
