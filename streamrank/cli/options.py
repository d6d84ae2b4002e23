"""Flags. Each can also be set by a variable: `--min-votes` by `STREAMRANK_MIN_VOTES`."""

from collections.abc import Callable
from dataclasses import fields
from typing import Any, TypeVar

import click

from streamrank.scale import Scale
from streamrank.settings import CatalogueFields, Fields, TotalFields
from streamrank.settings.serving import DEFAULT_PORT

INPUT_GROUPS = Fields, TotalFields, CatalogueFields

_Command = TypeVar("_Command", bound=Callable[..., Any])
_Source = click.core.ParameterSource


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


def chosen(values: dict[str, Any]) -> dict[str, Any]:
    """Pick those of a command's keywords that a flag or a variable gave."""
    source = click.get_current_context().get_parameter_source
    return {name: each for name, each in values.items() if source(name) is not _Source.DEFAULT}


def configured(values: dict[str, Any]) -> dict[str, Any]:
    """Return a command's keywords, with what `--config` says in place of the defaults."""
    from streamrank.settings.config import DEFAULT, Config

    file = Config.read(values["config"])
    return values | file.values(chosen(values), values.get("board", DEFAULT))


def flags(values: dict[str, Any]) -> list[str]:
    """Spell settings as a command line."""
    words = []
    for name, value in values.items():
        flag = "--" + name.replace("_", "-")
        if isinstance(value, bool):
            words += [flag] * value
        else:
            words += [flag, ",".join(map(str, value)) if isinstance(value, tuple) else str(value)]
    return words


def refuse_flags(group: type, reason: str) -> None:
    """Stop if the command line itself gives any of these settings."""
    for setting in fields(group):
        source = click.get_current_context().get_parameter_source(setting.name)
        if source is _Source.COMMANDLINE:
            raise click.UsageError(f"--{setting.name.replace('_', '-')} has no effect: {reason}")


class Unsplit(click.types.StringParamType):
    envvar_list_splitter = "\n"  # A value of --where may hold spaces.


def scale(default: str | None = "told from the file") -> Callable[[_Command], _Command]:
    text = "The ratings' range, such as 1:5, 0:100 or binary."
    return option(
        "--scale",
        metavar="LOW:HIGH|binary",
        callback=lambda context, parameter, value: value and Scale.parse(value),
        help=f"{text}  [default: {default}]" if default else f"{text}  [required]",
    )


files = click.argument("files", nargs=-1, required=True, metavar="FILE...")
config = option("--config", metavar="FILE", help="A TOML file of settings. Flags beat it.")
board = option("--board", metavar="NAME", default="default", help="Which of the named boards.")
skip_bad = option(
    "--skip-bad", is_flag=True, help="Count bad records and go on, instead of stopping."
)
until = option(
    "--until",
    metavar="TIME|event:N",
    help="Count only the events up to this time, or the first N. A date includes its whole day.",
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
