"""Lets a project's entry import the rest, however its owner is used to starting it."""

import re
from itertools import takewhile
from pathlib import Path

_RELATIVE_IMPORT = re.compile(rb"(?m)^(?:\xef\xbb\xbf)?[ \t]*from[ \t]+(\.+)[\w. \t]*\bimport\b")


def describe_imports(root: Path, entry: Path, source: bytes) -> dict[str, object]:
    """For the probe. Only with relative imports does it need to be a module, as under `-m`."""
    folders = [each for each in entry.parents if each.is_relative_to(root)]
    packages = list(takewhile(lambda each: (each / "__init__.py").exists(), folders[:-1]))
    dots = max(map(len, _RELATIVE_IMPORT.findall(source)), default=0)
    top = folders[min(max(len(packages), dots), len(folders) - 1)]
    is_module = dots and top != entry.parent
    places = dict.fromkeys([entry.parent, top, root, root / "src"])
    own = (top if packages else None, _installed_from(root))
    name = ".".join(entry.relative_to(top).with_suffix("").parts)
    return {
        "before_packages": [str(each.resolve()) for each in places if each in own],
        "after_packages": [str(each.resolve()) for each in places if each.is_dir()],
        "in_package": [str(top.resolve()), name] if is_module else None,
    }


def _installed_from(root: Path) -> Path | None:
    """Where its packages are, if it can be installed. The environment may then have a copy."""
    if not any((root / name).is_file() for name in ("pyproject.toml", "setup.py")):
        return None
    is_src_layout = any(root.glob("src/*/__init__.py")) and not (root / "src/__init__.py").exists()
    return root / "src" if is_src_layout else root
