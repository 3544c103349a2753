"""A whole kind of cell in one module: a number is the same after a trip through some code."""

from hypothesis import strategies as st

from harness import Cases, Cell, slicing
from harness.engine.scenario import Scenario


class Identity(Scenario):
    """With a cell for each size of number."""

    def __init__(self, name, trip):
        self.name, self.trip = name, trip

    def cells(self, endpoints, scope=None):
        for bits in 8, 48:
            yield Cell(
                scenario=self.name, variant=f"{bits}_bits", writer="cc-s390x", reader="cc-s390x"
            )

    def cases_in(self, cell, scope):
        limit = 2 ** int(cell.variant.removesuffix("_bits"))
        return Cases([0x010203040506 % limit], st.integers(0, limit - 1))

    def run(self, trial, cases, prepared):
        trial.read([*map(str, self.trip(trial.reader, cases))], [*map(str, cases)])


def through_a_slice_key(client, numbers):
    codes = slicing.encode_keys(client, [(b"t", ((number, 1),)) for number in numbers])
    return [key and key[1][0][0] for key in slicing.decode_keys(client, codes)]


toy_numbers = Identity("toy_numbers", through_a_slice_key)
