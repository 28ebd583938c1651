"""Reads what a project requires, and names it by a digest of all that a build depends on."""

import glob
import hashlib
import json
import os
import re
import tomllib
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, NamedTuple

from packaging.specifiers import InvalidSpecifier, SpecifierSet

from fitscope import folders, units
from fitscope.workloads.faults import SetupError, named

_LIST, _PYPROJECT, _LOCK = "requirements.txt", "pyproject.toml", "uv.lock"
_LARGEST_BYTES = 4 * 2**20
_MOST_LISTS = 100
_LONGEST_LINE = 500
_ARCHIVES = (".whl", ".tar.gz", ".zip")
_COMMENT = re.compile(r"(^|\s)#.*")
_INCLUDE = re.compile(r"(?:-[rc]\s*|--(?:requirement|constraint)[\s=]+)(.+)")
_INDEX = re.compile(r"(?:-[fi]\s*|--(?:find-links|index-url|extra-index-url)[\s=]+)(.+)")
_EDITABLE_CLONE = re.compile(r"(?:-e\s*|--editable[\s=]+)(git\+\S+?[#&]egg=([\w.-]+)\S*)")
_PATH = re.compile(
    r"(?P<editable>-e\s*|--editable[\s=]+)?(?:[\w.\[\],-]+\s*@\s*)?(?:file:(?://)?)?"
    r"(?:\$\{PROJECT_ROOT\}/)?(?P<path>[^\[;#]+?)(?:#egg=[\w.-]+)?\s*+(?:\[(?P<extras>[^\]]*)\])?"
    r"\s*+(?:;.*)?"
)
_OF_A_BUILD = ("dependencies", "optional-dependencies", "requires-python", "name")

Table = dict[str, Any]


class OwnPackage(NamedTuple):
    """Code of the project's own. It is never installed: a run imports it from its own copy."""

    folder: Path
    name: str | None
    version: str


@dataclass
class Requirements:
    root: Path
    folder: Path
    """That of the file, from which uv reads relative paths."""
    source: str
    """The file, from the project's root."""
    arguments: list[str] = field(default_factory=list)
    """For `uv pip install`."""
    texts: dict[str, str] = field(default_factory=dict)
    """Files as uv is to see them, by their paths from the root."""
    python: SpecifierSet = field(default_factory=SpecifierSet)
    is_locked: bool = False
    own_packages: list[OwnPackage] = field(default_factory=list)
    digest: str = ""


def find_requirements(root: Path, entry: Path) -> Requirements | None:
    """The nearest to the entry, or None if the project has none. Raises SetupError."""
    for folder in (each for each in entry.parents if each.is_relative_to(root)):
        if found := _Reader(root, folder).read():
            return found
    return None


class _Reader:
    def __init__(self, root: Path, folder: Path) -> None:
        self._root, self._folder = root, folder
        self._found = Requirements(root, folder, "")
        self._lists: dict[str, str] = {}
        self._inputs: dict[str, object] = {}

    def read(self) -> Requirements | None:
        found, folder = self._found, self._folder
        settings = self._read_pyproject(folder)
        project, tools = _table(settings, "project"), _table(settings, "tool")
        is_package = bool(_table(tools, "uv").get("package", "build-system" in settings))
        if (folder / _LIST).is_file():
            found.source = self._name(folder / _LIST)
            found.arguments += ["-r", _LIST]
            self._read_list(folder / _LIST)
            if is_package:
                self._note_package(folder, settings)
        elif project or _table(tools, "poetry"):
            found.source = self._name(folder / _PYPROJECT)
            found.is_locked = (folder / _LOCK).is_file()
            self._add_content(folder / _LOCK)
            self._add_own(folder, [], is_package=is_package)
        else:
            return None
        found.python = _read_specifier(project.get("requires-python", ""))
        self._inputs["settings"] = [str(found.python), tools.get("uv"), found.arguments]
        self._add_content(folder / "uv.toml")
        self._add_paths_among(folder, tools.get("uv"))
        inputs = json.dumps([found.source, self._lists, self._inputs], sort_keys=True, default=str)
        found.digest = hashlib.sha256(inputs.encode()).hexdigest()
        return found

    def _read_list(self, file: Path) -> None:
        if (name := self._name(file)) in self._lists:
            return
        if len(self._lists) >= _MOST_LISTS:
            raise SetupError(f"{self._found.source} includes more than {_MOST_LISTS} files.")
        self._lists[name] = text = self._read_text(file)
        lines = re.sub(r"\\\n", "", text).split("\n")
        lines = [self._pin_clone(_COMMENT.sub("", each).strip()) for each in lines]
        kept = [each for each in lines if self._take(each, file)]
        self._found.texts[name] = "\n".join(kept)

    def _pin_clone(self, line: str) -> str:
        """`pip freeze` names an editable checkout by its git URL, in a form that uv refuses."""
        if not (clone := _EDITABLE_CLONE.fullmatch(line)):
            return line
        url, name = clone.groups()
        marks = (f"{place}/{name.replace('-', '_')}/__init__.py" for place in (".", "src"))
        is_own = any((self._folder / each).is_file() for each in marks)
        return "" if is_own else f"{name} @ {url}"

    def _take(self, line: str, file: Path) -> bool:
        """Follows what the line refers to. Returns whether uv is to see it."""
        if include := _INCLUDE.fullmatch(line):
            if "://" not in (target := include[1].strip("\"'")):
                if not ((path := self._locate(file.parent, target)) and os.path.isfile(path)):
                    raise SetupError(
                        f"{self._name(file)} includes {named(target)}, which is not in the project."
                    )
                self._read_list(path)
        elif index := _INDEX.fullmatch(line):
            for start in (file.parent, self._folder):
                self._add_content(self._locate(start, index[1]), only_archives=True)
        elif local := _PATH.fullmatch(line.partition(" --")[0].strip()[:_LONGEST_LINE]):
            text = local["path"].strip("\"'")
            is_path = local["editable"] or "/" in text or text.endswith((".", *_ARCHIVES))
            path = self._locate(self._folder, text) if is_path else None
            if path and os.path.isdir(path) and (local["editable"] or path == self._folder):
                self._add_own(path, re.findall(r"[\w.-]+", local["extras"] or ""), is_package=True)
                return False
            self._add_content(path)
        return True

    def _add_own(self, folder: Path, extras: list[str], *, is_package: bool) -> None:
        """Only what it depends on is installed."""
        settings = self._read_pyproject(folder)
        project = _table(settings, "project")
        if is_package:
            self._note_package(folder, settings)
        about = _about(settings)
        file = folder / (_PYPROJECT if about or not (folder / "setup.py").exists() else "setup.py")
        if not file.is_file():
            raise SetupError(
                f"{self._found.source} installs {named(self._name(folder))}, which has no "
                f"{_PYPROJECT} or setup.py."
            )
        self._found.arguments += ["-r", os.path.join(".", os.path.relpath(file, self._folder))]
        self._found.arguments += [f"--extra={extra}" for extra in extras]
        listed = [project.get(key) for key in _OF_A_BUILD]
        self._inputs[self._name(file)] = [*listed, _table(settings, "tool").get("uv")]
        self._add_paths_among(folder, listed[:2])
        if not project or "dependencies" in str(project.get("dynamic")):  # Its build tool knows.
            self._inputs[f"{self._name(file)} in full"] = settings
            self._add_paths_among(folder, _table(settings, "tool").get("poetry"))
            files = _table(_table(_table(settings, "tool"), "setuptools"), "dynamic")
            self._add_paths_among(folder, [files.get(key) for key in _OF_A_BUILD])
            for pattern in ("setup.py", "setup.cfg", "*requirements*"):
                for path in folder.glob(pattern):
                    self._add_content(path)

    def _note_package(self, folder: Path, settings: Table) -> None:
        name, version = _about(settings).get("name"), _about(settings).get("version", "0")
        name = name and "-".join(re.findall(r"[A-Za-z\d]+", str(name)))  # Poetry allowed spaces.
        self._found.own_packages.append(OwnPackage(folder, name, str(version)))
        self._inputs[f"{self._name(folder)} as a package"] = name

    def _add_paths_among(self, folder: Path, settings: object) -> None:
        """The wheels and the other packages in the project that a pyproject.toml names."""
        for key, text in _strings(settings):
            if key in ("path", "file", "find-links", "url") or "file:" in text:
                found = _PATH.fullmatch(text[:_LONGEST_LINE])
                path = found and self._locate(folder, found["path"])
                self._add_content(path, only_archives=key in ("find-links", "url"))
            elif key == "members" and text and self._locate(folder, text):
                for member in glob.iglob(os.path.relpath(folder / text, folder), root_dir=folder):
                    self._add_content(self._locate(folder, member))

    def _add_content(self, path: Path | None, *, only_archives: bool = False) -> None:
        for each, _ in folders.walk(path) if path else ():
            if each.is_file() and (each.name.endswith(_ARCHIVES) or not only_archives):
                with each.open("rb") as file:
                    digest = hashlib.file_digest(file, "sha256").hexdigest()
                self._inputs[f"{self._name(each)} as bytes"] = digest

    def _read_pyproject(self, folder: Path) -> Table:
        if not (file := folder / _PYPROJECT).is_file():
            return {}
        self._found.texts[self._name(file)] = text = self._read_text(file)
        try:
            return tomllib.loads(text)
        except (tomllib.TOMLDecodeError, RecursionError) as error:
            raise SetupError(f"{self._name(file)} is not valid TOML: {error}.") from None

    def _read_text(self, file: Path) -> str:
        if file.stat().st_size > _LARGEST_BYTES:
            raise SetupError(f"{self._name(file)} is larger than {units.size(_LARGEST_BYTES)}.")
        return file.read_text(json.detect_encoding(file.read_bytes()), errors="replace")

    def _locate(self, start: Path, text: str) -> Path | None:
        """Nothing outside the project, since this reads with the worker's rights."""
        path = Path(os.path.normpath(start / text))
        return path if path.is_relative_to(self._root) and "\0" not in text else None

    def _name(self, path: Path) -> str:
        return path.relative_to(self._root).as_posix()


def _table(parent: Table, key: str) -> Table:
    return value if isinstance(value := parent.get(key), dict) else {}


def _about(settings: Table) -> Table:
    return _table(settings, "project") or _table(_table(settings, "tool"), "poetry")


def _strings(value: object, key: str = "") -> Iterator[tuple[str, str]]:
    if isinstance(value, str):
        yield key, value
    elif isinstance(value, list):
        for item in value:
            yield from _strings(item, key)
    elif isinstance(value, dict):
        for name, item in value.items():
            yield from _strings(item, name)


def _read_specifier(text: object) -> SpecifierSet:
    try:
        return SpecifierSet(str(text))
    except InvalidSpecifier:
        raise SetupError(
            f"In {_PYPROJECT}, requires-python must be a range such as >=3.11, not {named(text)}."
        ) from None
