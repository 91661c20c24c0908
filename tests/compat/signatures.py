"""Describes a public name as plain data, so that two releases can be compared."""

import dataclasses
import enum
import inspect

# Callers are handed these and never construct them.
NOT_CONSTRUCTED = {"Report", "Rows", "Tables"}
SPECIAL_METHODS = {"__getitem__", "__len__"}
REQUIRED = "required"


def describe(thing):
    if isinstance(thing, str):
        return {"is": "text"}
    if not inspect.isclass(thing):
        return {"is": "function", "arguments": arguments_of(thing)}
    if issubclass(thing, Exception):
        return {"is": "exception"}
    if issubclass(thing, enum.StrEnum):
        return {"is": "enum", "members": {name: member.value for name, member in thing.__members__.items()}}
    return {
        "is": "class",
        "arguments": [] if thing.__name__ in NOT_CONSTRUCTED else arguments_of(thing),
        "fields": [field.name for field in fields_of(thing) if not field.name.startswith("_")],
        "properties": [name for name, _ in members_of(thing, inspect.isdatadescriptor)],
        "methods": {name: arguments_of(method) for name, method in members_of(thing, inspect.isfunction)},
    }


def arguments_of(function):
    """Returns each argument, in order, as `name kind default`."""
    factories = {field.name: field.default_factory for field in fields_of(function)}
    arguments = []
    for parameter in inspect.signature(function).parameters.values():
        factory = factories.get(parameter.name)
        default = factory() if callable(factory) else parameter.default
        if parameter.name != "self":
            arguments.append(f"{parameter.name} {parameter.kind.name.lower()} {default_text(default)}")
    return arguments


def default_text(default):
    if default is inspect.Parameter.empty:
        return REQUIRED
    # A dataclass's repr would change whenever it gains a field.
    if dataclasses.is_dataclass(default) and default == type(default)():
        return f"{type(default).__name__}()"
    return repr(default)


def fields_of(thing):
    return dataclasses.fields(thing) if dataclasses.is_dataclass(thing) else ()


def members_of(cls, is_wanted):
    members = inspect.getmembers(cls, is_wanted)
    return [(name, member) for name, member in members if not name.startswith("_") or name in SPECIAL_METHODS]
