"""Runs a file, folder, zip or module as `python FILE ARGS` or `python -m MODULE ARGS` would."""

from __future__ import annotations

import ast
import builtins
import contextlib
import os
import runpy
import sys
from collections.abc import Callable, Mapping
from importlib.machinery import BuiltinImporter, ModuleSpec, SourceFileLoader
from types import CodeType, ModuleType
from typing import Any, Optional, cast

from fitscope.probe.launch import children, stand_ins
from fitscope.probe.launch.changed_script import ChangedScript
from fitscope.probe.launch.module_shadowing import forget_modules_shadowed_in

Rewrite = Optional[Callable[[ast.Module], None]]


class UnreadableScriptError(Exception):
    """Its message is Python's own."""


def execute_as_main(spec: Mapping[str, Any], rewrite: Rewrite) -> None:
    """`rewrite` may change the main module's syntax tree before it is compiled."""
    args = list(spec.get("args") or [])
    children.pass_on()
    stand_ins.install_from(spec)
    if spec.get("pin_device"):
        os.environ[children.SUPERVISED_VARIABLE] = "1"
    if spec.get("module"):
        main = _become_main(["-m", *args], ["-m", spec["module"], *args])
        _look_first_in(os.getcwd())
        _run_module(spec["module"], main, rewrite, sets_argv=True)
        return
    path = spec["script"]
    main = _become_main([path, *args], [path, *args])
    # Not `abspath`: Python leaves `..` in place, since it may follow a link.
    location = os.getcwd() if path == "." else os.path.join(os.getcwd(), path)
    if _holds_modules(location):
        _look_first_in(location, even_if_unsafe=True)
        _run_module("__main__", main, rewrite, sets_argv=False)
        return
    code = _compile(_read(location), location, rewrite)
    if rewrite is not None or stand_ins.CONTENTS:
        ChangedScript(location, code).stand_in()
    loader = SourceFileLoader("__main__", location)
    seen_at = os.environ.pop(stand_ins.COPY_VARIABLE, location)
    vars(main).update(__file__=seen_at, __cached__=None, __loader__=loader)
    # The process that runs are forked from has `-P` for its own sake, and not for the script's.
    is_safe_by_proxy = bool(spec.get("is_forked")) and not os.environ.get("PYTHONSAFEPATH")
    first, name = spec.get("in_package") or (os.path.dirname(os.path.realpath(path)), None)
    _look_first_in(first, even_if_unsafe=is_safe_by_proxy)
    _also_look_in(spec.get("before_packages", []), spec.get("after_packages", []))
    if name:
        module_spec = ModuleSpec(name, loader, origin=location)
        vars(main).update(__spec__=module_spec, __package__=module_spec.parent)
    exec(code, vars(main))


def _become_main(argv: list[str], command: list[str]) -> ModuleType:
    main = ModuleType("__main__")
    vars(main).update(__builtins__=builtins, __annotations__={}, __loader__=BuiltinImporter)
    sys.modules["__main__"] = main
    if "__mp_main__" in sys.modules:  # multiprocessing's alias, by which children name classes
        sys.modules["__mp_main__"] = main
    sys.argv = argv
    if hasattr(sys, "orig_argv"):
        sys.orig_argv[1:] = command
    return main


def _look_first_in(folder: str, *, even_if_unsafe: bool = False) -> None:
    if even_if_unsafe or not getattr(sys.flags, "safe_path", False):
        sys.path.insert(0, folder)
        forget_modules_shadowed_in(folder)


def _also_look_in(before: list[str], after: list[str]) -> None:
    """Before and after the environment's packages. Neither hides the standard library."""
    installed = (n for n, each in enumerate(sys.path) if each.endswith("-packages"))
    place = next(installed, len(sys.path))
    sys.path[place:place] = [each for each in before if each not in sys.path[:place]]
    sys.path += [each for each in after if each not in sys.path]


def _holds_modules(location: str) -> bool:
    for hook in sys.path_hooks:
        with contextlib.suppress(ImportError):
            hook(location)
            return True
    return False


def _read(location: str) -> bytes:
    try:
        with open(location, "rb") as file:  # as bytes, so that a BOM or declared encoding applies
            return file.read()
    except OSError as error:
        message = f"can't open file {location!r}: [Errno {error.errno}] {error.strerror}"
        raise UnreadableScriptError(message) from None


def _compile(source: bytes | str, filename: str, rewrite: Rewrite) -> CodeType:
    if rewrite is None:
        return compile(source, filename, "exec", dont_inherit=True)
    # Not `ast.parse`, whose frame would show in the traceback of a syntax error.
    tree = cast(ast.Module, compile(source, filename, "exec", ast.PyCF_ONLY_AST, dont_inherit=True))
    rewrite(tree)
    return compile(tree, filename, "exec", dont_inherit=True)


def _run_module(name: str, main: ModuleType, rewrite: Rewrite, *, sets_argv: bool) -> None:
    """Through the function that the interpreter itself calls, so its errors are the same too."""
    internals = vars(runpy)
    run_code = internals["_run_code"]

    def run_rewritten(code: CodeType, namespace: Any, *args: Any, **kwargs: Any) -> Any:
        if namespace is vars(main):
            internals["_run_code"] = run_code
            module_spec = args[2]
            source = module_spec.loader.get_source(module_spec.name)
            rewritten = _compile(source or "", code.co_filename, rewrite)
            if source:
                code = rewritten
                ChangedScript(code.co_filename, code).stand_in()
        return run_code(code, namespace, *args, **kwargs)

    if rewrite is not None:
        internals["_run_code"] = run_rewritten
    internals["_run_module_as_main"](name, sets_argv)
