"""The workers that `fitscope serve` starts."""

import sys

from fitscope.errors import FitscopeError
from fitscope.logging_setup import configure_logging
from fitscope.processes import stop_on_signals, when_parent_ends
from fitscope.settings import load_settings
from fitscope.worker.agent import run_agent

if __name__ == "__main__":
    stop = stop_on_signals()
    when_parent_ends(stop.set)
    try:
        configure_logging(settings := load_settings())
        run_agent(settings, stop)
    except FitscopeError as error:
        sys.exit(f"fitscope: {error}")
