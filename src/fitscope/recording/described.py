"""Models whose fields' docstrings become descriptions in their JSON schema."""

import ast
import inspect
import sys
from functools import cache
from itertools import pairwise
from typing import Any

from pydantic import BaseModel, GetJsonSchemaHandler


class Described(BaseModel):
    """pydantic's `use_attribute_docstrings` reads the source on import, which slows every start."""

    @classmethod
    def __get_pydantic_json_schema__(cls, core_schema: Any, handler: GetJsonSchemaHandler) -> Any:
        schema = handler(core_schema)
        properties = handler.resolve_ref_schema(schema).get("properties", {})
        for owner in cls.__mro__[: cls.__mro__.index(Described)]:
            for name, text in field_docstrings(owner).items():
                properties.get(name, {}).setdefault("description", text)
        return schema


def field_docstrings(model: type) -> dict[str, str]:
    """Without those of the fields that it inherits."""
    return _docstrings_in(model.__module__).get(model.__name__, {})


@cache
def _docstrings_in(module: str) -> dict[str, dict[str, str]]:
    """By class and field. A class that was typed at a prompt has no source."""
    try:
        statements = ast.parse(inspect.getsource(sys.modules[module])).body
    except (KeyError, OSError, TypeError):
        return {}
    return {each.name: _of_fields(each) for each in statements if isinstance(each, ast.ClassDef)}


def _of_fields(model: ast.ClassDef) -> dict[str, str]:
    found = {}
    for pair in pairwise(model.body):
        match pair:
            case ast.AnnAssign(ast.Name(name)), ast.Expr(ast.Constant(str(text))):
                found[name] = inspect.cleandoc(text)
    return found
