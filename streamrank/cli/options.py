"""Flags. Each can also be set by a variable: `--min-votes` by `STREAMRANK_MIN_VOTES`."""

from collections.abc import Callable
from dataclasses import fields
from typing import Any, TypeVar

import click

from streamrank.scale import Scale
from streamrank.settings import CatalogueFields, Fields, Inputs, TotalFields

DEFAULT_PORT = 8080
INPUT_GROUPS = Fields, TotalFields, CatalogueFields

_Command = TypeVar("_Command", bound=Callable[..., Any])


def option(flag: str, **details: Any) -> Callable[[_Command], _Command]:
    variable = "STREAMRANK_" + flag.removeprefix("--").replace("-", "_").upper()
    return click.option(flag, envvar=variable, show_default=True, **details)


def settings_of(*groups: type) -> Callable[[_Command], _Command]:
    """Give a command a flag for each field of these classes of settings."""

    def decorate(command: _Command) -> _Command:
        for setting in reversed([setting for group in groups for setting in fields(group)]):
            value = {"type": Unsplit(), "metavar": setting.metadata["metavar"]}
            command = option(
                "--" + setting.name.replace("_", "-"),
                default=setting.default,
                multiple=setting.default == (),
                help=setting.metadata["help"],
                **{"is_flag": True} if setting.default is False else value,
            )(command)
        return command

    return decorate


def given(group: type, values: dict[str, Any]) -> dict[str, Any]:
    """Pick the values of one class of settings from a command's keywords."""
    return {setting.name: values[setting.name] for setting in fields(group)}


def inputs(values: dict[str, Any]) -> Inputs:
    """Pick the settings that describe files from a command's keywords."""
    groups: list[Any] = [group(**given(group, values)) for group in INPUT_GROUPS]
    return Inputs(*groups)


def refuse_flags(group: type, reason: str) -> None:
    """Stop if the command line itself gives any of these settings."""
    for setting in fields(group):
        source = click.get_current_context().get_parameter_source(setting.name)
        if source is click.core.ParameterSource.COMMANDLINE:
            raise click.UsageError(f"--{setting.name.replace('_', '-')} has no effect: {reason}")


class Unsplit(click.types.StringParamType):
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
url = option("--url", metavar="URL", default=f"http://127.0.0.1:{DEFAULT_PORT}", help="The server.")
read_token = option("--read-token", metavar="TOKEN", help="What readers of the server must send.")
topic = option("--topic", required=True, metavar="T", help="The topic of votes.")
top = option(
    "--top", type=click.IntRange(0), metavar="N", default=10, help="How many rows to show."
)
in_category = option("--in-category", metavar="NAME", help="Rank only this category.")
output = option(
    "--format",
    type=click.Choice(["table", "json", "csv"], case_sensitive=False),
    default="table",
    help="How to print the result.",
)
