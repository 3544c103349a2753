"""`@scenario`: a writer stores values, a reader loads them, and the host knows what is right."""

import itertools
from collections.abc import Callable, Collection, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from harness import strategies
from harness.engine.batches import PreparedCell
from harness.engine.needs import Needs, routes
from harness.engine.scenario import Cases, Scenario, Scope
from harness.engine.trial import Trial
from harness.values.cells import Cell
from harness.values.dtypes import DType, as_dtype
from harness.values.encodings import fit_encoding
from harness.values.endpoints import Endpoint
from harness.values.tensor import Tensor

Body = Callable[[Trial, list[Any]], None]


@dataclass(kw_only=True, eq=False)
class RoundTrip(Scenario):
    name: str
    body: Body
    writers: Needs
    readers: Needs | None
    axes: dict[str, Sequence[str]]
    cases: Callable[[Cell], Cases]
    where: Callable[[Cell], bool]
    checks: Collection[str]
    batch_size: int

    def cells(self, endpoints: Sequence[Endpoint], scope: Scope | None = None) -> Iterator[Cell]:
        """Cells with one topic come together, so that a written file can go to every reader."""
        pairs = routes(endpoints, self.writers, self.readers)
        declared = {axis: values for axis, values in self.axes.items() if values}
        for values, (writer, reader) in itertools.product(
            itertools.product(*declared.values()), pairs
        ):
            axes = dict(zip(declared, values, strict=True))
            cell = Cell(scenario=self.name, writer=writer, reader=reader, **axes)
            if (cell.dtype, cell.encoding) != ("string", "tensor_content") and self.where(cell):
                yield cell

    def cases_in(self, cell: Cell, scope: Scope) -> Cases:
        return self.cases(cell)

    def run(self, trial: Trial, cases: list[Any], prepared: PreparedCell) -> None:
        self.body(trial, cases)

    @property
    def location(self) -> tuple[Path, int]:
        return Path(self.body.__code__.co_filename), self.body.__code__.co_firstlineno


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
    checks: Collection[str] = (),
    batch_size: int = 32,
) -> Callable[[Body], RoundTrip]:
    """Make a function of a `Trial` and a list of cases into one test for each cell.

    `writers` and `readers` list the operations that each side needs, or name its subjects. Every
    pair of their endpoints with s390x on a side is tested. With no `readers`, an endpoint is both.
    """
    named = dtypes.split() if isinstance(dtypes, str) else dtypes
    names = [as_dtype(dtype).name for dtype in named]
    return lambda body: RoundTrip(
        name=body.__name__,
        body=body,
        writers=writers,
        readers=readers or None,
        axes={"dtype": names, "encoding": encodings, "placement": placements, "variant": variants},
        cases=cases or tensor_cases(),
        where=where,
        checks=checks,
        batch_size=batch_size,
    )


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
