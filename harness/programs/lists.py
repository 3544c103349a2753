"""TensorLists, TensorArrays and TensorMaps, whose elements are rows."""

from collections.abc import Mapping
from typing import Any

from harness.programs.graph import Output
from harness.programs.graph_state import GraphState, InAnyOrder, Result
from harness.programs.state import COLUMNS, ROWS, Saved, Step, start, step
from harness.values.tensor import Tensor


class InOneVariant(GraphState):
    saves = Saved.VARIANTS
    held: Output

    def saved(self) -> Mapping[str, Output]:
        return {"variant": self.held}

    def restore(self, saved: Mapping[str, Output]) -> None:
        self.held = saved["variant"]


class TensorList(InOneVariant):
    usual = "TensorListFromTensor TensorListPushBack TensorListSetItem TensorListGather"
    _length = ROWS

    def arguments(self, step: Step) -> dict[str, Any]:
        return {
            "input_handle": lambda: self.held,
            "element_dtype": self.dtype,
            "element_shape": [COLUMNS],
            "index": step.random.randrange(self._length),
            "indices": step.random.sample(range(self._length), 2),
            "item": step.row(),
        }

    def look(self) -> list[Output]:
        return self.build.node("TensorListStack", self.held, [COLUMNS], element_dtype=self.dtype)

    @start("TensorList(FromTensor|Scatter|ScatterV2)")
    def from_rows(self, step: Step) -> None:
        order = step.random.sample(range(ROWS), ROWS)
        kind = step.random.choice(["int32", "int64"])
        given = {"indices": order, "num_elements": ROWS, "shape_type": kind}
        (self.held,) = self.call(step, tensor=step.values, **given)

    @start("TensorListSplit")
    def from_parts(self, step: Step) -> None:
        whole = step.values.resized([ROWS * COLUMNS])
        (self.held,) = self.call(step, tensor=whole, lengths=[COLUMNS] * ROWS)

    @start("EmptyTensorList TensorListReserve")
    def from_nothing(self, step: Step) -> None:
        (self.held,) = self.call(step, max_num_elements=258, num_elements=2)
        rows = {"tensor": step.values, "indices": [*range(ROWS)]}
        (self.held,) = self.call(step, "TensorListScatterIntoExistingList", **rows)

    @step("TensorList(SetItem|ScatterIntoExistingList)")
    def overwrite(self, step: Step) -> None:
        (self.held,) = self.call(step, tensor=step.rows(2))

    @step("TensorListPushBack")
    def push(self, step: Step) -> None:
        (self.held,) = self.call(step, tensor=step.row())
        self._length += 1

    @step("TensorListPushBackBatch")
    def push_in_a_batch(self, step: Step) -> None:
        lists = self.build("Reshape", self.held, [1])
        self.held = self.build("Reshape", self.build(step.op, lists, step.rows(1)), [])
        self._length += 1

    @step("TensorList(PopBack|Resize)")
    def shorten(self, step: Step) -> list[Output]:
        self.held, *last = self.call(step, size=self._length - 1)
        self._length -= 1
        return last

    @step("TensorListConcatLists")
    def join(self, step: Step) -> None:
        (other,) = self.call(step, "TensorListFromTensor", step.values)
        (self.held,) = self.call(step, "", self.held, other)
        self._length += ROWS

    @step("TensorList(GetItem|Gather|Length|ElementShape|Stack|Concat|ConcatV2)")
    def read(self, step: Step) -> list[Output]:
        kind = step.random.choice(["int32", "int64"])
        return self.call(step, shape_type=kind, leading_dims=[])


class TensorMap(InOneVariant):
    usual = "EmptyTensorMap TensorMapInsert"
    saves = Saved.NOTHING

    def arguments(self, step: Step) -> dict[str, Any]:
        return {"key": self._keys[0], "key_dtype": "int64", "value_dtype": self.dtype}

    def look(self) -> list[Output]:
        lookups = [(self.held, key) for key in self._keys]
        found = [self.build("TensorMapLookup", *each, value_dtype=self.dtype) for each in lookups]
        return [*found, self.build("TensorMapSize", self.held)]

    @start("EmptyTensorMap")
    def begin(self, step: Step) -> None:
        self.held, self._keys = self.build(step.op), list[Tensor]()
        self.insert(step)

    @step("TensorMapInsert")
    def insert(self, step: Step) -> None:
        self._keys.append(Tensor.seeded("int64", [], step.seed))
        self.held = self.build("TensorMapInsert", self.held, self._keys[-1], step.row())

    @step("TensorMapErase")
    def erase(self, step: Step) -> None:
        self.insert(Step(step.op, step.values, step.seed + len(self._keys)))
        (self.held,) = self.call(step, "", self.held)
        del self._keys[0]

    @step("TensorMap(Lookup|HasKey|Size|StackKeys)")
    def read(self, step: Step) -> list[Result]:
        return (
            [InAnyOrder(self.call(step, "", self.held))]
            if "Keys" in step.op
            else [*self.call(step, "", self.held)]
        )


class TensorArray(GraphState):
    """Each element can be written only once, so it grows."""

    usual = "TensorArrayV3 TensorArrayWriteV3 TensorArrayReadV3"
    is_changed_in_place = True

    def arguments(self, step: Step) -> dict[str, Any]:
        index = step.random.randrange(self._size or 1)
        return {"handle": self._array, "flow_in": 0.0, "dtype": self.dtype, "index": index}

    def look(self) -> list[Output]:
        every = [*range(self._size)]
        return self.build.node("TensorArrayGatherV3", self._array, every, 0.0, dtype=self.dtype)

    @start("TensorArray(Split)?V3")
    def begin(self, step: Step) -> None:
        settings = {"dtype": self.dtype, "dynamic_size": True, "clear_after_read": False}
        self._array, self._size = self.build("TensorArrayV3", ROWS, **settings), ROWS
        whole = step.values.resized([ROWS * COLUMNS])
        self.call(step, "TensorArraySplitV3", value=whole, lengths=[COLUMNS] * ROWS)

    @step("TensorArray(Write|Scatter)V3")
    def append(self, step: Step) -> None:
        value = step.row() if "Write" in step.op else step.rows(1)
        self.call(step, value=value, index=self._size, indices=[self._size])
        self._size += 1

    @step("TensorArray(Read|Gather|Concat|Size)V3")
    def read(self, step: Step) -> list[Output]:
        return self.call(step, indices=step.random.sample(range(self._size), 2))
