"""A dataclass as a group of a command's flags, with a panel of its own in `--help`."""

import copy
import functools
import inspect
from collections.abc import Callable
from dataclasses import fields, is_dataclass
from typing import Annotated, Any, get_args


def with_flag_groups(command: Callable[..., None]) -> Callable[..., None]:
    """Typer sees each dataclass parameter as its fields, under the class's `TITLE`."""
    groups: dict[str, Any] = {}
    parameters = []
    for name, parameter in inspect.signature(command).parameters.items():
        if is_dataclass(parameter.annotation):
            groups[name] = parameter.annotation
            parameters += _flags_of(parameter.annotation)
        else:
            parameters.append(parameter.replace(kind=parameter.KEYWORD_ONLY))

    @functools.wraps(command)
    def call(**values: Any) -> None:
        for name, group in groups.items():
            values[name] = group(**{each.name: values.pop(each.name) for each in fields(group)})
        command(**values)

    call.__signature__ = inspect.Signature(parameters)  # type: ignore[attr-defined]
    call.__annotations__ = {each.name: each.annotation for each in parameters}
    return call


def _flags_of(group: Any) -> list[inspect.Parameter]:
    flags = []
    for each in inspect.signature(group).parameters.values():
        kind, option = get_args(each.annotation)
        option = copy.copy(option)  # Other commands may share it.
        option.rich_help_panel = group.TITLE
        flags.append(each.replace(kind=each.KEYWORD_ONLY, annotation=Annotated[kind, option]))
    return flags
