"""Every name, argument, flag and parameter that crossexam offers. Run it at a release to record them."""

import importlib
import inspect
import json
import pkgutil

import pydantic
import typer

import crossexam
from crossexam.cli import app


def surface():
    """Each name's arguments in order, as `name`, `name=default` or, if only by keyword, `*name=default`."""
    found = {}
    names = [
        "crossexam",
        *(module.name for module in pkgutil.walk_packages(crossexam.__path__, "crossexam.")),
    ]
    for module in [importlib.import_module(name) for name in names if ".local." not in name]:
        for name in getattr(module, "__all__", ()):
            found |= _described(f"{module.__name__}.{name}", getattr(module, name))
    for name, command in typer.main.get_command(app).commands.items():
        found[f"crossexam {name}"] = [f"*{flag}=" for option in command.params for flag in option.opts]
    return found


def _described(name, thing):
    if inspect.isclass(thing) and issubclass(thing, pydantic.BaseModel):
        found = {name: [f"*{field}=" for field in thing.model_fields]}
    else:
        found = {name: _arguments(thing)}
    for kind in inspect.getmro(thing) if inspect.isclass(thing) else ():
        if kind.__module__.startswith("crossexam"):
            members = [member for member in vars(kind) if not member.startswith(("_", "model_"))]
            found |= {f"{name}.{member}": _arguments(getattr(thing, member)) for member in members}
    return found


def _arguments(thing):
    if not (inspect.isroutine(thing) or inspect.isclass(thing)):
        return []
    try:
        parameters = inspect.signature(thing).parameters.values()
    except (ValueError, TypeError):  # exceptions have none
        return []
    return [_argument(parameter) for parameter in parameters]


def _argument(parameter):
    if parameter.kind in (parameter.VAR_KEYWORD, parameter.VAR_POSITIONAL):
        return f"*{parameter.kind.name}="
    plain = isinstance(parameter.default, str | int | float | None)
    default = "" if parameter.default is parameter.empty else f"={parameter.default!r}" if plain else "="
    return "*" * (parameter.kind == parameter.KEYWORD_ONLY) + parameter.name + default


if __name__ == "__main__":
    lines = [f"{json.dumps(name)}: {json.dumps(arguments)}" for name, arguments in sorted(surface().items())]
    print("{\n" + ",\n".join(lines) + "\n}")
