"""Runs a file as `python FILE ARGS` would."""

from __future__ import annotations

import ast
import builtins
import os
import sys
from collections.abc import Sequence
from importlib.machinery import SourceFileLoader
from types import ModuleType
from typing import cast


def parse_script(path: str) -> ast.Module:
    with open(path, "rb") as file:  # as bytes, so that Python applies the BOM or declared encoding
        source = file.read()
    # Not `ast.parse`, whose frame would show in the traceback of a syntax error.
    tree = compile(source, os.path.abspath(path), "exec", ast.PyCF_ONLY_AST, dont_inherit=True)
    return cast(ast.Module, tree)


def execute_as_main(tree: ast.Module, path: str, args: Sequence[str]) -> None:
    filename = os.path.abspath(path)
    code = compile(tree, filename, "exec", dont_inherit=True)
    main = ModuleType("__main__")
    vars(main).update(
        __file__=filename,
        __cached__=None,
        __builtins__=builtins,
        __annotations__={},
        __loader__=SourceFileLoader("__main__", filename),
    )
    sys.modules["__main__"] = main
    if "__mp_main__" in sys.modules:  # multiprocessing's alias, by which children name classes
        sys.modules["__mp_main__"] = main
    sys.argv = [path, *args]
    sys.path.insert(0, os.path.dirname(os.path.realpath(path)))
    exec(code, vars(main))
