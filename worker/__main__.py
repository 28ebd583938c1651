"""The workers that `fitscope serve` starts."""

import logging
import sys

from fitscope.errors import FitscopeError
from fitscope.processes import stop_on_signals, when_parent_ends
from fitscope.settings import load_settings
from fitscope.worker.agent import run_agent

if __name__ == "__main__":
    logging.basicConfig(format="fitscope: %(message)s")
    stop = stop_on_signals()
    when_parent_ends(stop.set)
    try:
        run_agent(load_settings(), stop)
    except FitscopeError as error:
        sys.exit(f"fitscope: {error}")
