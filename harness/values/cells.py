"""A cell is one test: a scenario with its dtype, encoding, placement and two endpoints."""

from dataclasses import dataclass, replace
from enum import StrEnum

from harness.values.endpoints import Endpoint

ENCODINGS = ("tensor_content", "typed", "splat", "short_typed")
PLACEMENTS = ("function", "nested_function", "top_level", "attribute")
FAMILIES = tuple("const proto checkpoint slice xla op tflite kernel program upstream".split())


class Verdict(StrEnum):
    """From the most severe down."""

    FAIL = "fail"
    ERROR = "error"
    FIXED = "fixed"
    KNOWN = "known"
    PASS = "pass"
    UNSUPPORTED = "unsupported"

    @property
    def is_red(self) -> bool:
        return self in (Verdict.FAIL, Verdict.ERROR, Verdict.FIXED)

    @property
    def severity(self) -> int:
        return -list(Verdict).index(self)


class Side(StrEnum):
    WRITER = "writer"
    READER = "reader"


def subject_of(endpoint: str) -> str:
    return Endpoint(endpoint).subject


def cpu_of(endpoint: str) -> str:
    return Endpoint(endpoint).architecture.name


@dataclass(frozen=True, kw_only=True)
class Cell:
    scenario: str
    dtype: str | None = None
    encoding: str | None = None
    placement: str | None = None
    variant: str | None = None
    op: str | None = None
    test_file: str | None = None
    writer: Endpoint
    reader: Endpoint

    def __post_init__(self) -> None:
        for side in Side:
            object.__setattr__(self, side, Endpoint(self.endpoint(side)))

    @property
    def topic(self) -> str:
        """What is tested, apart from where. Cells with one topic get the same cases."""
        test = self.test_file and self.test_file.removeprefix("tensorflow/").removesuffix(".cc")
        axes = (test, self.op, self.dtype, self.encoding, self.placement, self.variant)
        return f"{self.scenario}[{''.join(f'{axis}-' for axis in axes if axis)}"

    @property
    def id(self) -> str:
        return f"{self.topic}{self.writer}-to-{self.reader}]"

    def endpoint(self, side: Side) -> Endpoint:
        return self.writer if side is Side.WRITER else self.reader

    def on_controls(self) -> "Cell":
        return replace(self, writer=self.writer.control, reader=self.reader.control)
