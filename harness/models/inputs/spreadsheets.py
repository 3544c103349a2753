"""A CSV file, with a row for each example. Its header names the inputs, unless there is one."""

import csv
import itertools
import re
from collections.abc import Iterator, Sequence
from decimal import Decimal
from pathlib import Path

import chardet
import numpy as np

from harness.errors import BadInputError
from harness.models.inputs import fitting
from harness.models.inputs.fitting import Array, Batch, NoInputError, Source
from harness.models.verifying.signatures import Signature
from harness.reports.summary import some_of
from harness.values.dtypes import STRING, DType

Row = tuple[int, list[str]]
"""With the number of its line."""
_ENCODINGS = ("utf-8", "utf-8-sig", "utf-16", "utf-16-be", "utf-16-le", "windows-1252")
_DELIMITERS = ",;\t|"
_SAMPLE, _ROWS_BEFORE_THE_HEADER = 1 << 18, 20
_POSITION = re.compile(r"(.+?)(?:[_.]\d+|(?:\[\d+\])+)")
_NUMBER = re.compile(r"[-+]?((\d+[.,]?\d*|[.,]\d+)(e[-+]?\d+)?|inf(inity)?|nan)", re.IGNORECASE)
_GROUPED = re.compile(r"[-+]?[1-9]\d{0,2}[.,]\d{3}")
_TRUTHS = {"true": "1", "false": "0"}


class Spreadsheet(Source):
    def __init__(self, path: Path) -> None:
        super().__init__(str(path))
        self._path = path
        self._marks: dict[str, bool] = {}
        with path.open("rb") as file:
            sample = file.read(_SAMPLE)
        found = chardet.detect(sample, include_encodings=_ENCODINGS, no_match_encoding="utf-8")
        self._encoding = found["encoding"] or "utf-8"
        lines = sample.decode(self._encoding, "ignore").splitlines()[:200]
        # The one that gives most lines the same width. In a tie, commas are decimal marks.
        self._delimiter = max(_DELIMITERS, key=lambda each: _agreement(lines, each))
        # A space after every delimiter is layout. After only some, it is part of a value.
        spaced = (
            line.count(f"{self._delimiter} ") == line.count(self._delimiter) for line in lines
        )
        self._is_spaced = all(spaced)

    def meant_for(self, signatures: Sequence[Signature]) -> Sequence[Signature]:
        """A header that names one signature's inputs is no row of values for another."""
        head = [*itertools.islice(self._rows(), _ROWS_BEFORE_THE_HEADER)]
        named = [s for s in signatures if any(_columns_named(cells, s) for _, cells in head)]
        return named or signatures

    def batches(self, signature: Signature) -> Iterator[Batch]:
        rows = self._rows()
        head = [*itertools.islice(rows, _ROWS_BEFORE_THE_HEADER)]
        start, header, columns = self._layout(head, signature)
        rows, done = itertools.chain(head[start:], rows), 0
        while some := [*itertools.islice(rows, fitting.rows_at_a_time(signature))]:
            for line, cells in some:
                if len(cells) <= max(map(max, columns.values())) or any(cells[len(header) :]):
                    raise NoInputError(f"line {line} has {len(cells)} cells, not {len(header)}")
            arrays = {n: self._array(some, header, at, signature, n) for n, at in columns.items()}
            yield from fitting.in_batches(arrays, signature, done)
            done += len(some)
        if not done:
            raise BadInputError(f"{self.name} has no rows")

    def _rows(self) -> Iterator[Row]:
        """Those with anything in them."""
        with self._path.open(encoding=self._encoding, newline="") as file:
            reader = csv.reader(
                file, delimiter=self._delimiter, skipinitialspace=self._is_spaced, strict=True
            )
            try:
                yield from ((reader.line_num, row) for row in reader if any(map(str.strip, row)))
            except (csv.Error, UnicodeError) as error:
                raise BadInputError(
                    f"cannot read {self.name} as CSV, near line {reader.line_num}: {error}"
                ) from error

    def _layout(
        self, head: Sequence[Row], signature: Signature
    ) -> tuple[int, list[str], dict[str, list[int]]]:
        """The first row of values, the columns' titles, and the columns of each input."""
        if not head:
            raise BadInputError(f"{self.name} has no rows")
        named = [_columns_named(cells, signature) for _, cells in head]
        at = max(range(len(head)), key=lambda at: sum(map(len, named[at].values())))
        if columns := named[at]:
            header = [cell.strip() for cell in head[at][1]]
            if missing := {n: i for n, i in signature.inputs.items() if n not in columns}:
                raise NoInputError(f"it has no column for {fitting.wanted_in_words(missing)}")
            used = {position for each in columns.values() for position in each}
            if spare := [title for n, title in enumerate(header) if title and n not in used]:
                self.remarks[f"columns that are no input: {some_of(spare)}"] = None
            return at + 1, header, columns
        name = fitting.only_input(signature)
        # A title or a header has no number in it.
        is_text = fitting.is_text(signature.inputs[name])
        starts = (n for n, (_, cells) in enumerate(head) if is_text or any(map(_is_number, cells)))
        start = next(starts, len(head) - 1)
        filled = [n for n, cell in enumerate(head[start][1]) if cell.strip()]
        titles = [f"column {n + 1}" for n in range(filled[-1] + 1)]
        return start, titles, {name: [*range(filled[0], filled[-1] + 1)]}

    def _array(
        self, rows: Sequence[Row], header: list[str], at: list[int], signature: Signature, name: str
    ) -> Array:
        wanted = signature.inputs[name]
        dtype = fitting.dtype_of(wanted)

        def value(line: int, cell: str, title: str) -> object:
            try:
                return cell if dtype is STRING else self._number(cell, dtype)
            except ValueError as error:
                raise NoInputError(f"line {line} has {cell!r:.40} in {title}, {error}") from error

        values = [[value(line, cells[n], header[n]) for n in at] for line, cells in rows]
        return fitting.as_rows(np.array(values, object if dtype is STRING else None), wanted, name)

    def _number(self, cell: str, dtype: DType) -> int | float:
        text = _TRUTHS.get(cell.strip().lower(), cell.strip())
        if not _is_number(text):
            raise ValueError("which is no plain number. Save it with no units or separators")
        if ("," in text or ("." in text and self._delimiter == ";")) and _GROUPED.fullmatch(text):
            mark = text[-4]
            if not self._has_decimal_mark(mark):
                raise ValueError(
                    f"where {mark} may or may not separate thousands. Save it with none"
                )
        number = Decimal(text.replace(",", "."))
        if dtype.kind == "float":
            return float(number)
        if (
            not (number.is_finite() and abs(number) < 2**64 and number == int(number))
            or "e" in text.lower()
        ):
            raise ValueError(f"which is no exact value of {dtype}")
        return int(number)

    def _has_decimal_mark(self, mark: str) -> bool:
        """Whether some number in the file has it where no thousands are separated."""
        if mark not in self._marks:
            cells = (cell.strip() for _, row in self._rows() for cell in row if mark in cell)
            self._marks[mark] = any(_is_number(c) and not _GROUPED.fullmatch(c) for c in cells)
        return self._marks[mark]


def _is_number(cell: str) -> bool:
    return bool(_NUMBER.fullmatch(cell.strip()))


def _agreement(lines: Sequence[str], delimiter: str) -> tuple[int, bool]:
    widths = [len(row) for row in csv.reader(lines, delimiter=delimiter) if row[1:]]
    return max(map(widths.count, widths), default=0), bool(widths) and delimiter != ","


def _columns_named(titles: Sequence[str], signature: Signature) -> dict[str, list[int]]:
    """An input with several values has columns such as `x_0` or `x[0]`, by their numbers."""
    inputs = {name.casefold(): name for name in signature.inputs}
    columns: dict[str, list[int]] = {}
    for at, title in enumerate(title.strip() for title in titles):
        stems = title, *(found.groups() if (found := _POSITION.fullmatch(title)) else ())
        names = (s if s in signature.inputs else inputs.get(s.casefold()) for s in stems)
        if name := next(filter(None, names), None):
            columns.setdefault(name, []).append(at)
    numbers = [[*map(int, re.findall(r"\d+", title))] for title in titles]
    return {name: sorted(each, key=numbers.__getitem__) for name, each in columns.items()}
