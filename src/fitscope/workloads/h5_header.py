"""Prints the architecture in an HDF5 model, as a .keras file's config.json has it.

A process of its own, because the HDF5 library can crash or hang on a damaged file.
"""

import json
import sys

import h5py  # type: ignore[import-untyped]


def main(path: str) -> None:
    with h5py.File(path, "r", locking=False) as file:
        config = json.loads(file.attrs.get("model_config", "{}"))
        if config:
            config["compile_config"] = json.loads(file.attrs.get("training_config", "{}"))
    json.dump(config, sys.stdout)


if __name__ == "__main__":
    main(sys.argv[1])
