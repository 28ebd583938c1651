"""Takes IPython's own syntax out of a cell, leaving Python with every line where it was."""

import re
from dataclasses import dataclass, field

_TOKEN = re.compile(r"""#|\"\"\"|'''|["'()\[\]{}]|\\.?""")
_TARGET = r"(?P<target>[\w.][\w.,\[\]'\" \t]{0,200}=[ \t]*)?"
_ESCAPE = re.compile(_TARGET + r"(?P<command>[!%].*)")
_CALL = re.compile(
    _TARGET + r"get_ipython\(\)\.(?P<method>system\w*|getoutput|magic|run_\w+_magic)\("
)
_HELP = re.compile(r"\?.*|[\w.*\[\]()]{1,200}\?\??\s*")
_TIMED = re.compile(r"%time[ \t]+")
# IPython takes these without their % when they are all that a cell holds.
_AUTOMAGIC = re.compile(
    r"(ls|pwd)|(pip|conda|cd|ls|cat|cp|mv|rm|mkdir|env|run|matplotlib|load_ext)[ \t]+[\w~/.'\"-].*"
)
_FUTURE = re.compile(r"from\s+__future__\s+import\b([\w\s,()\\]+)")
_DISPLAY_IMPORT = re.compile(
    r"from IPython(\.core)?\.display import (display|clear_output)(, ?(display|clear_output))?\s*"
)
_COLAB_IMPORT = re.compile(r"(from|import)\s+google\.colab\b")
_WRAPS_PYTHON = ("time", "capture", "prun")
_LONGEST_QUOTE = 80


@dataclass
class Cell:
    lines: list[str]
    notes: list[tuple[int, str]] = field(default_factory=list)
    """Each with its line, from 1."""
    futures: list[str] = field(default_factory=list)
    """Names imported from `__future__`, which a script must do before anything else."""

    def note(self, index: int, text: str, remark: str) -> None:
        text = text.strip()
        quote = text if len(text) <= _LONGEST_QUOTE else f"{text[:_LONGEST_QUOTE]}…"
        self.notes.append((index + 1, f"“{quote}” {remark}"))

    def replace(self, start: int, end: int, statement: str) -> None:
        """With a statement, never nothing, since it may be all that a block holds."""
        self.lines[start:end] = [_indent(self.lines[start]) + statement] + [""] * (end - start - 1)


def to_python(source: str) -> Cell:
    cell = Cell(re.split(r"\r\n|\r|\n", source))
    if not _take_cell_magics(cell):
        return cell
    _dedent(cell.lines)
    code = [index for index, line in enumerate(cell.lines) if line.strip()[:1] not in ("", "#")]
    if len(code) == 1 and _AUTOMAGIC.fullmatch(line := cell.lines[code[0]].strip()):
        cell.note(code[0], line, "was not run.")
        cell.replace(code[0], code[0] + 1, "pass")
    index = 0
    while index < len(cell.lines):
        index = _take_statement(cell, index)
    return cell


def _take_cell_magics(cell: Cell) -> bool:
    """Returns whether the rest of the cell is Python."""
    for index, line in enumerate(cell.lines):
        text = line.strip()
        if text.startswith("%%"):
            if text[2:].partition(" ")[0] not in _WRAPS_PYTHON:
                cell.note(index, text, "was not run, nor was the rest of its cell.")
                cell.lines = [""] * len(cell.lines)
                return False
            cell.note(index, text, "was left out. The Python in its cell still runs.")
            cell.lines[index] = ""
        elif text and not text.startswith("#"):  # Colab puts its #@title first.
            break
    return True


def _dedent(lines: list[str]) -> None:
    """IPython forgives a cell that is indented as a whole."""
    first = next((line for line in lines if line.strip()[:1] not in ("", "#")), "")
    lines[:] = [line.removeprefix(_indent(first)) for line in lines]


def _take_statement(cell: Cell, start: int) -> int:
    """Rewrite the statement that begins on that line, and return the line after it."""
    line = cell.lines[start]
    text = line.lstrip()
    escape = _ESCAPE.fullmatch(text)
    if escape and (timed := _TIMED.match(escape["command"])):
        inner = escape["command"][timed.end() :]
        if inner and not inner.startswith(("%", "!")):
            cell.note(start, "%time", "was left out. The statement after it still runs.")
            text = (escape["target"] or "") + inner
            cell.replace(start, start + 1, text)
            escape = None
    if escape or _HELP.fullmatch(text):
        end = start + 1
        while cell.lines[end - 1].endswith("\\") and end < len(cell.lines):
            end += 1
        is_shell = bool(escape and escape["command"].startswith("!"))
        _skip(cell, start, end, escape["target"] if escape else None, gives_lines=is_shell)
        return end
    end, code = _scan(cell.lines, start)
    if call := _CALL.match(text):
        _skip(cell, start, end, call["target"], gives_lines=call["method"] == "getoutput")
    elif future := _FUTURE.fullmatch(code.strip()):
        cell.futures += re.findall(r"\w+", future[1])
        cell.replace(start, end, "pass")
    elif _DISPLAY_IMPORT.fullmatch(code.strip()):  # The script has its own, and needs no IPython.
        cell.replace(start, end, "pass")
    elif re.search(r"\bget_ipython\(", code):
        cell.note(start, "get_ipython()", "gives None, because no IPython is running.")
    elif _COLAB_IMPORT.match(text):
        cell.note(start, text, "works only in Colab.")
    return end


def _skip(cell: Cell, start: int, end: int, target: str | None, *, gives_lines: bool) -> None:
    value = "[]" if gives_lines else "None"
    remark = f"was not run, and gives {value}." if target else "was not run."
    cell.note(start, cell.lines[start], remark)
    cell.replace(start, end, f"{target}{value}" if target else "pass")


def _scan(lines: list[str], start: int) -> tuple[int, str]:
    """The line after a Python statement, and its text without strings or comments.

    Not `tokenize`, which gives up at the first line that is not Python.
    """
    depth, quote, code = 0, "", []
    for index in range(start, len(lines)):
        line, position, is_continued = lines[index], 0, False
        while found := _TOKEN.search(line, position):
            token = found[0]
            if not quote:
                code.append(line[position : found.start()] + token.strip("#\"'"))
            position, is_continued = found.end(), token == "\\"
            if quote:
                if token.startswith(quote):
                    position, quote = found.start() + len(quote), ""
            elif token == "#":
                position = len(line)
            elif token[0] in "\"'":
                quote = token
            else:
                depth += (token in "([{") - (token in ")]}")
        code.append("" if quote else f"{line[position:]}\n")
        if depth <= 0 and len(quote) < 3 and not is_continued:
            return index + 1, "".join(code)
    return len(lines), "".join(code)


def _indent(line: str) -> str:
    return line[: len(line) - len(line.lstrip())]
