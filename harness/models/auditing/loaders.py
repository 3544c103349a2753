"""The ways into and out of each kind of file, as `loaders.toml` lists them."""

import tomllib
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from harness.errors import BadInputError
from harness.values.architectures import S390X, Architecture
from harness.values.endpoints import Endpoint
from harness.values.validation import adapter


@dataclass(frozen=True)
class Loader:
    name: str
    subject: str
    scenario: str
    variant: str | None = None
    is_usual: bool = True
    placements: tuple[str, ...] = ("function", "top_level")
    known_as: str = ""

    @property
    def title(self) -> str:
        return self.known_as or self.name

    def endpoint(self, architecture: Architecture = S390X) -> Endpoint:
        return Endpoint.of(self.subject, architecture)


@dataclass(frozen=True)
class _Tables:
    loaders: dict[str, list[Loader]]
    writers: dict[str, Loader]
    ops: dict[str, str]


_TABLES: _Tables = adapter(_Tables).validate_python(
    tomllib.loads(Path(__file__).with_name("loaders.toml").read_text())
)
LOADERS: Mapping[str, list[Loader]] = _TABLES.loaders
WRITERS: Mapping[str, Loader] = _TABLES.writers
SCENARIOS_OF_OPS: Mapping[str, str] = _TABLES.ops
TF_SERVING = LOADERS["SavedModel"][0]
_TITLES = {each.name: each.title for some in LOADERS.values() for each in some}


def loader_named(name: str, among: Sequence[Loader]) -> Loader:
    def plain(text: str) -> str:
        return text.lower().rstrip("=").replace("-", " ")

    for each in among:
        if plain(name) in (plain(each.name), plain(each.title)):
            return each
    known = ", ".join(each.title for each in among)
    raise BadInputError(f"--loader is {name}, but this model has: {known}")


def title_of(name: str) -> str:
    return _TITLES.get(name, name)


def in_words(loaders: Sequence[Loader]) -> str:
    """The few that users have names for stand for the rest."""
    return " or ".join([each.known_as for each in loaders if each.known_as] or [loaders[0].name])
