"""Every setting, defined once.

A field of a group is a keyword of the library, a flag, a key of the TOML file and a `STREAMRANK_*`
variable, all of one name. Nothing here imports anything heavy, since `--help` is built from it.
"""

from streamrank.settings.inputs import CatalogueFields, Fields, Inputs, TotalFields
from streamrank.settings.ranking import METHODS, Ranking
from streamrank.settings.serving import Consuming, Listening, Login

__all__ = [
    "METHODS",
    "CatalogueFields",
    "Consuming",
    "Fields",
    "Inputs",
    "Listening",
    "Login",
    "Ranking",
    "TotalFields",
]
