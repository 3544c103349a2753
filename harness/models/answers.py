"""Yes, no or unknown, and the one sentence that says so."""

from collections.abc import Collection
from enum import StrEnum

from harness.errors import CouldNotRunError


class Answer(StrEnum):
    YES = "yes"
    NO = "no"
    UNKNOWN = "unknown"

    @classmethod
    def of(cls, parts: Collection[bool | None]) -> "Answer":
        """Each part of the model is right or wrong, or None if it was not checked."""
        return cls.NO if False in parts else cls.UNKNOWN if None in parts else cls.YES

    @property
    def exit_status(self) -> int:
        return {Answer.YES: 0, Answer.NO: 1}.get(self, CouldNotRunError.exit_code)

    def sentence(self, setting: str, found: str, next_step: str, aside: str = "") -> str:
        return f"{self.capitalize()}: {setting}, {found}; {next_step}{aside}."


def listing(parts: Collection[str]) -> str:
    *others, last = parts
    return f"{', '.join(others)} and {last}" if others else last
