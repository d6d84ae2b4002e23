"""Flags. Each can also be set by a variable: `--min-votes` by `STREAMRANK_MIN_VOTES`."""

from collections.abc import Callable
from dataclasses import fields
from typing import Any, TypeVar

import click

from streamrank.scale import Scale

DEFAULT_PORT = 8080

_Command = TypeVar("_Command", bound=Callable[..., Any])


def option(flag: str, **details: Any) -> Callable[[_Command], _Command]:
    variable = "STREAMRANK_" + flag.removeprefix("--").replace("-", "_").upper()
    return click.option(flag, envvar=variable, show_default=True, **details)


def settings_of(group: type) -> Callable[[_Command], _Command]:
    """Give a command a flag for each field of a class of settings."""

    def decorate(command: _Command) -> _Command:
        for setting in reversed(fields(group)):
            command = option(
                "--" + setting.name.replace("_", "-"),
                type=_Unsplit(),
                default=setting.default,
                multiple=setting.default == (),
                metavar=setting.metadata["metavar"],
                help=setting.metadata["help"],
            )(command)
        return command

    return decorate


def given(group: type, values: dict[str, Any]) -> dict[str, Any]:
    """Pick the values of one class of settings from a command's keywords."""
    return {setting.name: values[setting.name] for setting in fields(group)}


class _Unsplit(click.types.StringParamType):
    envvar_list_splitter = "\n"  # A value of --where may hold spaces.


def scale(required: bool) -> Callable[[_Command], _Command]:
    text = "The ratings' range, such as 1:5, 0:100 or binary."
    return option(
        "--scale",
        metavar="LOW:HIGH|binary",
        required=required,
        callback=lambda context, parameter, value: value and Scale.parse(value),
        help=text if required else f"{text}  [default: told from the file]",
    )


def port(default: int) -> Callable[[_Command], _Command]:
    kind = click.IntRange(0, 65535)
    return option("--port", type=kind, metavar="P", default=default, help="0 takes any free port.")


files = click.argument("files", nargs=-1, required=True, metavar="FILE...")
skip_bad = option(
    "--skip-bad", is_flag=True, help="Count bad records and go on, instead of stopping."
)
kafka = option("--kafka", required=True, metavar="HOST:PORT", help="Brokers, split by commas.")
topic = option("--topic", required=True, metavar="T", help="The topic of votes.")
top = option(
    "--top", type=click.IntRange(0), metavar="N", default=10, help="How many rows to show."
)
output = option(
    "--format",
    type=click.Choice(["table", "json", "csv"], case_sensitive=False),
    default="table",
    help="How to print the board.",
)
