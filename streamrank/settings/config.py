"""Settings from a TOML file, and how they combine with those given directly."""

import tomllib
from collections.abc import Mapping
from dataclasses import dataclass, field, fields
from difflib import get_close_matches
from os import PathLike
from os.path import expanduser
from pathlib import Path
from re import fullmatch
from typing import Any

from streamrank.errors import SettingError
from streamrank.scale import Scale
from streamrank.settings.group import texts
from streamrank.settings.inputs import CatalogueFields, Fields, TotalFields
from streamrank.settings.ranking import Ranking, implied_method
from streamrank.settings.serving import Consuming, Listening, Login

DEFAULT = "default"
"""The board that is always there."""

LARGEST_FILE = 1 << 20
MOST_BOARDS = 100

_GROUPS = Ranking, Fields, TotalFields, CatalogueFields, Consuming, Listening, Login
_SETTINGS = {each.name: each for group in _GROUPS for each in fields(group)}

Values = dict[str, Any]


@dataclass(frozen=True)
class Config:
    """Settings by name, each checked alone: those at the top, and each named board's own."""

    top: Values = field(default_factory=dict, repr=False)
    boards: dict[str, Values] = field(default_factory=dict)

    @classmethod
    def of(cls, given: Mapping[str, Any], folder: Path = Path()) -> "Config":
        """Check the keys of a file, or keywords. Paths are relative to `folder`."""
        top = _by_name(given)
        tables = top.pop("boards", {})
        if not isinstance(tables, Mapping) or len(tables) > MOST_BOARDS:
            raise SettingError(f"boards must be up to {MOST_BOARDS} tables, each [boards.NAME]")
        boards = {name: _board(name, table) for name, table in tables.items()}
        return cls({name: _checked(name, value, folder) for name, value in top.items()}, boards)

    @classmethod
    def read(cls, path: str | PathLike[str] | None) -> "Config":
        if path is None:
            return cls()
        try:
            with Path(path).open(encoding="utf-8-sig") as file:
                text = file.read(LARGEST_FILE + 1)
            if len(text) > LARGEST_FILE:
                raise SettingError(f"a config file holds at most {LARGEST_FILE >> 20} MB")
            return cls.of(tomllib.loads(text), Path(path).parent)
        except OSError as error:
            problem = error.strerror
        except UnicodeDecodeError:
            problem = "it is not UTF-8; save it as that"
        except RecursionError:
            problem = "it is nested too deeply"
        except tomllib.TOMLDecodeError as error:
            problem = f"not valid TOML: {error}. Text goes in double quotes, with / in paths"
        except ValueError as error:
            problem = str(error)
        raise SettingError(f"{path}: {problem}")

    def values(self, given: Mapping[str, Any], board: str = DEFAULT) -> Values:
        """Return the settings for one board. `given` beats its table, and that beats the top."""
        if board not in (DEFAULT, *self.boards):
            names = ", ".join(dict.fromkeys([DEFAULT, *self.boards]))
            raise SettingError(f"there is no board {board!r}; there are {names}")
        values = dict(self.top)
        for layer in self.boards.get(board, {}), given:
            if implied_method(layer):
                values.pop("method", None)
            values |= layer
        return values

    def rankings(self, given: Mapping[str, Any]) -> dict[str, Ranking]:
        """Return every board, the default first. `given` applies to that one alone."""
        boards = {}
        for name in dict.fromkeys([DEFAULT, *self.boards]):
            try:
                boards[name] = Ranking.of(self.values(given if name == DEFAULT else {}, name))
            except SettingError as error:
                raise of_board(name, error) from None
        return boards


def of_board(name: str, error: SettingError) -> SettingError:
    return error if name == DEFAULT else SettingError(f"board {name}: {error}")


def _by_name(given: Mapping[str, Any]) -> Values:
    """Key settings by their own names, which people also spell as flags or variables."""
    values: Values = {}
    for key, value in given.items():
        name = key.lower().replace("-", "_")
        if name not in (*_SETTINGS, "scale", "boards"):
            close = get_close_matches(name, [*_SETTINGS, "scale", "boards"], 1)
            raise SettingError(
                f"there is no setting {key!r}" + "".join(f"; is it {each}?" for each in close)
            )
        if name in values:
            raise SettingError(f"{name} is given twice")
        if value is not None:
            values[name] = value
    return values


def _checked(name: str, given: Any, folder: Path) -> Any:
    if name == "scale":
        return Scale.parse(given)
    about = _SETTINGS[name].metadata
    value = about["check"](name, given)
    if about["metavar"] not in ("FILE", "DIR"):
        return value
    paths = [str(folder / expanduser(each)) for each in texts(name, value)]  # noqa: PTH111
    return paths[0] if isinstance(value, str) else tuple(paths)


def _board(name: str, table: Any) -> Values:
    if not isinstance(table, Mapping):
        raise SettingError(f"boards.{name} must be a table; a board begins with [boards.NAME]")
    if not fullmatch(r"\w[\w.-]{0,63}", name):
        raise SettingError(f"the board name {name!r} must be up to 64 letters, digits, _, - and .")
    try:
        values = _by_name(table)
        if shared := sorted(values.keys() - Ranking.picked(values)):
            raise SettingError(f"{shared[0]} is the same for all boards; put it above the first")
        return {key: _checked(key, value, Path()) for key, value in values.items()}
    except SettingError as error:
        raise SettingError(f"board {name}: {error}") from None
