"""What each way of copying does to raw console output."""

import json
import re


def _plain(raw):
    return re.sub(r"\x1b\[\d+m|\x08", "", raw)


def _updates_as_lines(raw):
    return _plain(raw).replace("\r", "\n")


def _rendered(raw):
    """A terminal leaves only a bar's last state. tqdm's epochs would be lost, so those stay."""
    text = _plain(raw)
    return text.replace("\r", "\n") if "%|" in raw else re.sub(r".*\r", "", text)


def _each_line(text, form):
    return "".join(form.format(n=n, line=line) + "\n" for n, line in enumerate(text.split("\n")))


def _wrapped(text, width):
    lines = text.split("\n")
    return "\n".join(line[at : at + width] for line in lines for at in range(0, len(line), width))


def _pager(raw):
    return _wrapped(raw.replace("\b", "^H").replace("\r", "^M").replace("\x1b", "^["), 80)


def _chain(raw):
    """Backspaces eat the end of each piece, and the counts of all but the last."""

    def chained(line):
        *updates, closing = line.split("\r")
        if "] - " not in closing or "ETA" not in line:
            return line
        start, _, end = closing.partition("] - ")
        pieces = [each.partition("] - ")[2][: -3 - n] for n, each in enumerate(updates) if each]
        return f"{start}] - {' - '.join([*pieces, end])}"

    return "\n".join(map(chained, _plain(raw).split("\n")))


def _notebook(raw):
    output = {"output_type": "stream", "name": "stdout", "text": raw.splitlines(keepends=True)}
    cell = {"cell_type": "code", "source": ["# Epoch 1/99\n"], "outputs": [output]}
    return json.dumps({"cells": [cell], "nbformat": 4}, indent=1)


def _mixed_streams(raw):
    warning = "2022-08-17 12:57:27.123456: W tensorflow/a.cc:5] Allocation exceeds 10% of memory.\n"
    return re.sub(r"(0\.5600)(?=[\x08\n])", rf"\g<1>{warning}", raw)


ROUTES = {
    "redirected": lambda raw: raw,
    "pager": _pager,
    "narrow terminal": lambda raw: _wrapped(_rendered(raw), 80),
    "collector": lambda raw: (
        raw.replace("\b", "#010").replace("\r", "#015").replace("\x1b", "#033")
    ),
    "escape lost": lambda raw: raw.replace("\x1b", ""),
    "escape replaced": lambda raw: raw.replace("\x1b", "\ufffd"),
    "controls lost": lambda raw: _plain(raw).replace("\r", "\r" * ("%|" in raw)),
    "ide": _updates_as_lines,
    "jupyter chain": _chain,
    "notebook": _notebook,
    "part of a notebook": lambda raw: _notebook(raw).partition('"text"')[2],
    "kaggle": lambda raw: _each_line(_rendered(raw), "{n}.5s\t{n}\t{line}"),
    "kaggle doubled": lambda raw: _each_line(
        _rendered(raw), "{n}.5s {n} {line}\n{n}.5s 9{n} {line}"
    ),
    "ci": lambda raw: _each_line(raw, "2024-03-01T10:00:00.1234567Z {line}"),
    "compose": lambda raw: _each_line(raw, "trainer-1  | {line}"),
    "docker json": lambda raw: "\n".join(json.dumps({"log": f"{t}\n"}) for t in raw.split("\n")),
    "indented": lambda raw: _each_line(_rendered(raw), "    {line}"),
    "quoted": lambda raw: _each_line(_rendered(raw), "> **{line}**"),
    "ticks": lambda raw: "```\n" + _each_line(_rendered(raw), "`{line}`") + "```",
    "short bars": lambda raw: re.sub(r"\[[=>.]{30}\]", "[...]", _rendered(raw)),
    "bullets": lambda raw: _rendered(raw).replace("\n - ", "\n* "),
    "one paragraph": lambda raw: _rendered(raw).replace(
        "\n", " " if "Epoch 1/" in raw[:40] else "\n"
    ),
    "mail": lambda raw: _each_line(_rendered(raw), "{line}     \n"),
    "windows": lambda raw: raw.replace("\n", "\r\n"),
    "mixed streams": _mixed_streams,
    "powershell": lambda raw: raw.encode().decode("cp437").replace("\n", "\r\n").encode("utf-16"),
    "utf-16 without a mark": lambda raw: raw.encode("utf-16-le"),
    "code page": lambda raw: f"Début\n{raw}".encode("cp1252", errors="replace"),
}
