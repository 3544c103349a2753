"""A scenario: a promise about TensorFlow, the cells in which it is tested, and their cases."""

import functools
import importlib.util
import itertools
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from hypothesis import strategies as st

from harness import strategies
from harness.bundled import bundled_folder
from harness.engine.needs import Needs, subjects_for
from harness.engine.profiles import Profile
from harness.engine.trial import Trial
from harness.subjects.selection import Subjects
from harness.values.cases import Case
from harness.values.cells import Cell
from harness.values.dtypes import DType, as_dtype
from harness.values.encodings import fit_encoding
from harness.values.endpoints import Endpoint
from harness.values.tensor import Tensor

Body = Callable[[Trial, list[Any]], None]


@dataclass(frozen=True)
class Cases:
    examples: Sequence[Case] = ()
    strategy: st.SearchStrategy[Any] | None = None
    fit: Callable[[Any], Case] = lambda case: case
    """Turns any example, drawn or shrunk case into the nearest one that the scenario can run."""
    share: float = 1.0
    """How many cases to draw, as a multiple of the profile's number."""


def standard_examples(dtype: DType | str) -> list[Tensor]:
    """One of each kind of tensor that a fault could be limited to."""
    return [
        Tensor.telling(dtype),
        Tensor.telling(dtype, []),
        Tensor.telling(dtype, [1]),
        strategies.edge_values(dtype),
        Tensor.seeded(dtype, [2, 1, 3, 1, 1, 2, 1, 2], 1),
        Tensor.seeded(dtype, [3, 91], 2),
        Tensor.telling(dtype, [0]),
        Tensor.telling(dtype, [2, 0]),
        # On its own, so that it is there in a splat too, and no verdict depends on the seed.
        *([strategies.signalling_nan(dtype)] if as_dtype(dtype).kind == "float" else []),
    ]


def tensor_cases(
    *examples: Tensor,
    fit: Callable[[Tensor, Cell], Tensor] | None = None,
    share: float = 1.0,
    long: int = 0,
) -> Callable[[Cell], Cases]:
    """Tensors of the cell's dtype that its encoding can hold: these, the standard, and drawn.

    `long` adds a vector of that many elements, for scenarios in which size costs little.
    """

    def cases(cell: Cell) -> Cases:
        def fitted(tensor: Tensor) -> Tensor:
            tensor = fit_encoding(tensor, cell.encoding)
            return fit(tensor, cell) if fit else tensor

        assert cell.dtype is not None, f"{cell.scenario} needs `dtypes` or `cases` of its own"
        own = [example for example in examples if example.dtype.name == cell.dtype]
        own += [Tensor.seeded(cell.dtype, [long], 3)] if long else []
        return Cases(
            [*standard_examples(cell.dtype), *own], strategies.tensors(cell.dtype), fitted, share
        )

    return cases


@dataclass(frozen=True)
class Scope:
    """What a run tests, and how hard."""

    subjects: Subjects
    profile: Profile


@dataclass(frozen=True)
class Scenario:
    body: Callable[..., Any]
    writers: Needs
    readers: Needs | None
    dtypes: Sequence[DType] = ()
    encodings: Sequence[str] = ()
    placements: Sequence[str] = ()
    variants: Sequence[str] = ()
    cases: Callable[[Cell], Cases] = field(default_factory=tensor_cases)
    where: Callable[[Cell], bool] = field(kw_only=True)
    batch_size: int = field(kw_only=True)

    @property
    def name(self) -> str:
        return self.body.__name__

    @property
    def file(self) -> Path:
        return Path(self.body.__code__.co_filename)

    def cases_in(self, cell: Cell, scope: Scope) -> Cases:
        return self.cases(cell)

    def cells(self, endpoints: Sequence[Endpoint], scope: Scope | None = None) -> Iterator[Cell]:
        """Cells with one topic come together, so that a written file can go to every reader."""
        names = [dtype.name for dtype in self.dtypes]
        declared = (names, self.encodings, self.placements, self.variants)
        axes: list[Sequence[str | None]] = [values or (None,) for values in declared]
        routes = self._routes(endpoints)
        for dtype, encoding, placement, variant in itertools.product(*axes):
            for writer, reader in routes:
                cell = Cell(
                    scenario=self.name,
                    dtype=dtype,
                    encoding=encoding,
                    placement=placement,
                    variant=variant,
                    writer=writer,
                    reader=reader,
                )
                if (dtype, encoding) != ("string", "tensor_content") and self.where(cell):
                    yield cell

    def _routes(self, endpoints: Sequence[Endpoint]) -> list[tuple[Endpoint, Endpoint]]:
        def able(needs: Needs) -> list[Endpoint]:
            subjects = subjects_for(needs)
            return [endpoint for endpoint in endpoints if endpoint.subject in subjects]

        readers = None if self.readers is None else able(self.readers)
        return [
            (writer, reader)
            for writer in able(self.writers)
            for reader in ([writer] if readers is None else readers)
            if writer.is_big_endian or reader.is_big_endian
        ]


def scenario(
    *,
    writers: Needs,
    readers: Needs | None = None,
    dtypes: Sequence[DType | str] = (),
    encodings: Sequence[str] = (),
    placements: Sequence[str] = (),
    variants: Sequence[str] = (),
    cases: Callable[[Cell], Cases] | None = None,
    where: Callable[[Cell], bool] = lambda _cell: True,
    batch_size: int = 32,
) -> Callable[[Body], Scenario]:
    """Make a function of a `Trial` and a list of cases into one test for each cell.

    `writers` and `readers` list the operations that each side needs, or name its subjects. Every
    pair of their endpoints with s390x on a side is tested. With no `readers`, an endpoint is both.
    """
    named = dtypes.split() if isinstance(dtypes, str) else dtypes
    return lambda body: Scenario(
        body,
        writers,
        readers or None,
        [as_dtype(dtype) for dtype in named],
        encodings,
        placements,
        variants,
        cases or tensor_cases(),
        where=where,
        batch_size=batch_size,
    )


def scenarios_in(file: Path) -> dict[str, Scenario]:
    spec = importlib.util.spec_from_file_location(f"xarch_scenarios_{file.stem}", file)
    assert spec is not None and spec.loader is not None
    module = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(module)
    return {value.name: value for value in vars(module).values() if isinstance(value, Scenario)}


@functools.cache
def bundled_scenarios() -> Mapping[str, Scenario]:
    files = sorted(bundled_folder("scenarios").glob("test_*.py"))
    return {name: found for file in files for name, found in scenarios_in(file).items()}


def bundled_cells(endpoints: Sequence[Endpoint], scope: Scope) -> list[tuple[Scenario, Cell]]:
    scenarios = bundled_scenarios().values()
    return [(each, cell) for each in scenarios for cell in each.cells(endpoints, scope)]
