"""An endpoint is a subject on a CPU."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any, Self

from harness.values.architectures import AMD64, ARCHITECTURES, Architecture

CONFINEMENT = "confinement"
"""The entry of `EndpointFacts.build` that says what keeps a worker from the user's files."""


class Endpoint(str):
    """It equals its own name, as an enum's member may, since users' scenarios compare the two."""

    __slots__ = ()

    def __new__(cls, name: str) -> Self:
        subject, _, cpu = name.partition("-")
        if not subject or cpu not in ARCHITECTURES:
            forms = " or ".join(f"SUBJECT-{cpu}" for cpu in ARCHITECTURES)
            raise ValueError(f"there is no endpoint {name}: one is named {forms}")
        return super().__new__(cls, name)

    @classmethod
    def of(cls, subject: str, architecture: Architecture) -> Self:
        return cls(f"{subject}-{architecture.name}")

    @property
    def subject(self) -> str:
        return self.partition("-")[0]

    @property
    def architecture(self) -> Architecture:
        return ARCHITECTURES[self.partition("-")[2]]

    @property
    def is_big_endian(self) -> bool:
        return self.architecture.byteorder == "big"

    @property
    def control(self) -> Self:
        return self.of(self.subject, AMD64)

    @classmethod
    def __get_pydantic_core_schema__(cls, _source: object, handler: Any) -> Any:
        from pydantic_core import core_schema

        return core_schema.no_info_after_validator_function(cls, handler(str))


@dataclass(frozen=True, kw_only=True)
class EndpointFacts:
    """What ran, as its handshake and its build tell."""

    tensorflow: str
    revision: str | None = None
    """The commit that it was built from, if that is known."""
    machine: str
    byteorder: str
    runner: str
    patched_files: tuple[str, ...] = ()
    build: Mapping[str, str] = field(default_factory=dict)
