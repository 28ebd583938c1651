"""`python boot.py REQUEST.json` does one step of a checkup, with nothing of fitscope installed."""

import importlib
import importlib.util
import json
import os
import sys

_FOLDER = os.path.dirname(os.path.realpath(__file__))


def main() -> None:
    # Python put this folder first on the path, where its modules would shadow installed ones.
    if sys.path and os.path.realpath(sys.path[0]) == _FOLDER:
        del sys.path[0]
    with open(sys.argv[1], encoding="utf-8") as file:
        request = json.load(file)

    # By location: the folder around the package holds libraries built for another interpreter.
    location = os.path.join(os.path.dirname(os.path.dirname(_FOLDER)), "__init__.py")
    spec = importlib.util.spec_from_file_location("fitscope", location)
    if spec is None or spec.loader is None:
        sys.exit(f"Could not load fitscope from {location}.")
    sys.modules["fitscope"] = package = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(package)
    importlib.import_module("fitscope.doctor.inside.step").do_step(request)


if __name__ == "__main__":
    main()
