"""The models, one to a file. The file `some_name.py` holds the model `some-name`."""

import inspect
import pkgutil
from functools import cache
from importlib import import_module
from typing import TYPE_CHECKING, Any

import msgspec

from streamjob.errors import UserError, unknown
from streamjob.settings import validated

if TYPE_CHECKING:
    from streamjob.engine.model import Model


@cache
def model_names() -> list[str]:
    return [module.name.replace("_", "-") for module in pkgutil.iter_modules(__path__)]


def parse_model(spec: str) -> "Model":
    """The model that `name` or `name:key=value,key=value` stands for."""
    name, _, settings = (part.strip() for part in spec.partition(":"))
    kind = _kind(name)
    parameters: dict[str, str] = {}
    for setting in filter(str.strip, settings.split(",")):
        key, equals, value = (part.strip() for part in setting.partition("="))
        key = key.replace("-", "_")
        if not equals or key in parameters:
            raise UserError(
                f"In {spec!r}, write each parameter once, as key=value, and use -m for each model."
            )
        parameters[key] = value
    return validated(kind, parameters, f"{name} parameter")


def describe_model(name: str) -> dict[str, Any]:
    """Its name, its docstring without the example, and its parameters with their defaults."""
    kind = _kind(name)
    description = (inspect.getdoc(kind) or "").partition(">>>")[0].strip()
    return {"name": name, "description": description, "parameters": msgspec.to_builtins(kind(), enc_hook=str)}


def _kind(name: str) -> type["Model"]:
    from streamjob.engine.model import Model

    if name not in model_names():
        raise unknown("model", name, model_names())
    module = import_module(f"{__name__}.{name.replace('-', '_')}")
    classes = (
        value for value in vars(module).values() if isinstance(value, type) and issubclass(value, Model)
    )
    return next(kind for kind in classes if kind.__module__ == module.__name__)
