"""The protocol: each request that a worker may serve, and its reply.

The host and the Python workers share these types, and `tests/protocol/test_contract.py` holds every
worker to them.
"""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, ClassVar, Generic, Literal, TypeVar, get_args

from typing_extensions import TypedDict

Files = Mapping[str, bytes]
Sizes = Sequence[int]
Extents = Sequence[tuple[int, int]]
TfliteObject = dict[str, Any]
"""An object of TFLite's schema: its class's name under `_`, and its fields."""
Container = Literal["records", "snapshot", "table"]
NodeAddress = tuple[str, str]
"""A function's name, which is empty at top level, and a node's."""
XNNPACK = "XNNPACK"
MEMORY_OPTIONS = ("preserve_all_tensors", "release_dynamic_tensors", "dynamic_large_tensors")
"""Of TFLite's interpreter. None may change a result, so a worker that lacks one ignores it."""


class Words(TypedDict, total=False):
    """Integers of `width` bytes, each most significant byte first."""

    width: int
    words: bytes


class WireTensor(Words, total=False):
    """`dtype` is its number in `types.proto`. A string tensor has `strings` and no words."""

    dtype: int
    shape: Sizes
    strings: Sequence[bytes]


class WireLiteral(WireTensor):
    element_type: int


class TfliteContent(Words):
    """A buffer's numbers, and the text that follows them in a buffer of strings."""

    text: bytes


class TfliteLayout(TypedDict):
    width: int
    words_size: int


class TflitePlace(TfliteLayout):
    subgraph: int
    tensor: int


class SliceKey(TypedDict):
    name: bytes
    extents: Extents


SliceCopy = TypedDict(
    "SliceCopy",
    {
        "shape": Sizes,
        "from": Extents,
        "source": WireTensor,
        "to": Extents,
        "destination": WireTensor,
    },
)


class ConstNode(TypedDict, total=False):
    """A serialized NodeDef, and what to put in its `tensor_content` in the worker's own order."""

    node: bytes
    content: WireTensor


class HeldTensor(TypedDict):
    dtype: int
    shape: Sizes


class WireRun(TypedDict):
    feeds: Mapping[str, WireTensor]
    fetches: Sequence[str]
    targets: Sequence[str]


@dataclass(frozen=True)
class Done:
    files: Files = field(default_factory=dict)
    """Whatever is new in the request's folder. The worker's loop fills this in."""


@dataclass(frozen=True)
class Tensors:
    tensors: Sequence[WireTensor]
    files: Files = field(default_factory=dict)


@dataclass(frozen=True)
class Ran:
    status: int
    output: str
    files: Files = field(default_factory=dict)


@dataclass(frozen=True)
class WrittenGraph:
    before: Sequence[WireTensor]
    after: Sequence[WireTensor]
    files: Files = field(default_factory=dict)


@dataclass(frozen=True)
class WrittenTflite:
    after: Sequence[TfliteContent]
    files: Files = field(default_factory=dict)


@dataclass(frozen=True)
class TfliteContents:
    buffers: Sequence[TfliteContent]


@dataclass(frozen=True)
class DtypeNumbers:
    dtypes: Sequence[int]


@dataclass(frozen=True)
class ParsedProto:
    proto: bytes


@dataclass(frozen=True)
class Records:
    records: Sequence[bytes]


@dataclass(frozen=True)
class SliceCodes:
    codes: Sequence[bytes]


@dataclass(frozen=True)
class SliceKeys:
    keys: Sequence[SliceKey | None]


@dataclass(frozen=True)
class ParsedSpecs:
    parsed: Sequence[tuple[Sizes, Extents, Sizes] | None]


@dataclass(frozen=True)
class CopiedSlices:
    tensors: Sequence[WireTensor]
    overlaps: Sequence[bool]


@dataclass(frozen=True)
class XlaModules:
    modules: Sequence[bytes]


@dataclass(frozen=True)
class Protos:
    protos: Sequence[bytes]


@dataclass(frozen=True)
class Literals:
    literals: Sequence[WireLiteral]


@dataclass(frozen=True)
class Confinement:
    means: str


@dataclass(frozen=True)
class HeldTensors:
    held: Sequence[HeldTensor]


@dataclass(frozen=True)
class CheckpointEntries:
    variables: Sequence[tuple[str, int, Sizes]]


@dataclass(frozen=True)
class CaseNames:
    names: Sequence[str]


@dataclass(frozen=True)
class CaseEvents:
    events: Sequence[tuple[Literal["started", "failed", "skipped", "took", "ended"], bytes]]
    """With a case's name, an assertion, a reason, or the end of what a failed case printed."""
    status: int
    """Of the process that ran them. It is the negated signal number if a signal ended it."""
    log: bytes
    """The end of what the last case printed."""


Reply = TypeVar("Reply")
REQUESTS: dict[str, "type[Request[Any]]"] = {}


class Request(Generic[Reply]):
    operation: ClassVar[str]
    """Its name on the wire: that of its class, in snake case."""
    reply: ClassVar[type]

    def __init_subclass__(cls) -> None:
        cls.operation = re.sub(r"(?<=.)(?=[A-Z])", "_", cls.__name__).lower()
        (cls.reply,) = get_args(vars(cls)["__orig_bases__"][0])
        REQUESTS[cls.operation] = cls


AnyRequest = Request[Any]


@dataclass(frozen=True)
class SwappableDtypes(Request[DtypeNumbers]):
    """The dtypes that TensorFlow itself holds to need a swap."""


@dataclass(frozen=True)
class KeepFreedMemory(Request[Done]):
    """Never reuse freed memory, so that a known use after free has one outcome and not several."""


@dataclass(frozen=True)
class SaveModel(Request[Done]):
    """Save a MetaGraphDef through `save.py`, with `contents` in its Consts' `tensor_content`."""

    proto: bytes
    contents: Mapping[str, WireTensor]


@dataclass(frozen=True)
class SaveWithBuilder(Request[Done]):
    """The same through TensorFlow 1's `SavedModelBuilder`."""

    proto: bytes
    contents: Mapping[str, WireTensor]


@dataclass(frozen=True)
class SaveConstants(Request[Done]):
    """Save a function that returns `tf.constant`s. A worker that cannot trace fills in `proto`."""

    constants: Mapping[str, WireTensor]
    captured: bool
    proto: bytes


@dataclass(frozen=True)
class SaveVariables(Request[Done]):
    """Save a module that holds these `tf.Variable`s."""

    variables: Mapping[str, WireTensor]


@dataclass(frozen=True)
class LoadSavedModel(Request[Tensors]):
    """Load `model/` and give its signature's outputs; a worker that cannot run reads `nodes`."""

    files: Files
    tags: Sequence[str]
    outputs: Sequence[str]
    nodes: Sequence[NodeAddress]
    jit_compile: bool


@dataclass(frozen=True)
class LoadGraph(Request[Tensors]):
    """The same through `SavedModelLoader.load_graph`, called `times` times on one loader."""

    files: Files
    tags: Sequence[str]
    outputs: Sequence[str]
    nodes: Sequence[NodeAddress]
    times: int


@dataclass(frozen=True)
class EditSavedModel(Request[Done]):
    """Have one of TensorFlow's own tools load `model`, change it and write it back as `edited`."""

    files: Files
    tags: Sequence[str]
    tool: str


@dataclass(frozen=True)
class LoadV2Bundle(Request[Tensors]):
    """The values of these Consts after `SavedModelV2Bundle::Load`."""

    files: Files
    nodes: Sequence[NodeAddress]


@dataclass(frozen=True)
class WriteGraph(Request[WrittenGraph]):
    """`tf.io.write_graph`, with the values of `nodes` in the caller's proto before and after."""

    kind: str
    proto: bytes
    contents: Mapping[str, WireTensor]
    nodes: Sequence[NodeAddress]
    as_text: bool


@dataclass(frozen=True)
class ReadMetaGraph(Request[Tensors]):
    """The values of these Consts after `read_meta_graph_file` of `graph`."""

    files: Files
    nodes: Sequence[NodeAddress]


@dataclass(frozen=True)
class RunGraph(Request[Tensors]):
    """Read `graph.pb` and run it once in a session."""

    files: Files
    feeds: Mapping[str, WireTensor]
    fetches: Sequence[str]
    targets: Sequence[str]


@dataclass(frozen=True)
class MakeTensorProtos(Request[Tensors]):
    """What `make_tensor_proto` holds of each value, given an array in NumPy's order `<` or `>`."""

    values: Sequence[WireTensor]
    order: Literal["<", ">"]


@dataclass(frozen=True)
class WriteProto(Request[Done]):
    """Write a proto in the format that the path's extension names."""

    kind: str
    proto: bytes
    path: str


@dataclass(frozen=True)
class ReadProto(Request[ParsedProto]):
    """Read a proto in the format that the path's extension names."""

    files: Files
    kind: str
    path: str


@dataclass(frozen=True)
class ParseServingRequest(Request[Tensors]):
    """`GetInputValues`, with which TF Serving reads a request, of these TensorProtos."""

    protos: Sequence[bytes]


@dataclass(frozen=True)
class WriteServingReply(Request[Protos]):
    """The TensorProtos of its reply: by `AsProtoField`, or by `AsProtoTensorContent`."""

    values: Sequence[WireTensor]
    as_content: bool


@dataclass(frozen=True)
class WriteRecords(Request[Done]):
    """Write the TFRecord file `records`."""

    records: Sequence[bytes]


@dataclass(frozen=True)
class ReadRecords(Request[Records]):
    """Read the TFRecord file `records`."""

    files: Files


@dataclass(frozen=True)
class WriteSnapshot(Request[Done]):
    """Write the file `snapshot` of a `tf.data` snapshot whose one element is these tensors."""

    values: Sequence[WireTensor]


@dataclass(frozen=True)
class ReadSnapshot(Request[Tensors]):
    """The element in the file `snapshot`, which has the dtypes and shapes of `like`."""

    files: Files
    like: Sequence[WireTensor]


@dataclass(frozen=True)
class WriteCompressed(Request[Done]):
    """Write the file `compressed`. In a snapshot each item is an element, a vector of uint8."""

    container: Container
    compression: str
    items: Sequence[bytes]


@dataclass(frozen=True)
class ReadCompressed(Request[Records]):
    """The items in the file `compressed`."""

    files: Files
    container: Container
    compression: str


@dataclass(frozen=True)
class EncodeSliceKeys(Request[SliceCodes]):
    """`EncodeTensorNameSlice` of each key."""

    keys: Sequence[SliceKey]


@dataclass(frozen=True)
class DecodeSliceKeys(Request[SliceKeys]):
    """`DecodeTensorNameSlice` of each code, or null if it is rejected."""

    codes: Sequence[bytes]


@dataclass(frozen=True)
class ParseSliceSpecs(Request[ParsedSpecs]):
    """`ParseShapeAndSlice`: the whole shape, the slice and its shape, or null if it is rejected."""

    specs: Sequence[str]


@dataclass(frozen=True)
class CopySlices(Request[CopiedSlices]):
    """`CopyDataFromTensorSliceToTensorSlice`: each destination afterwards."""

    copies: Sequence[SliceCopy]


@dataclass(frozen=True)
class CompileXlaConsts(Request[XlaModules]):
    """Compile each Const with XLA's kernel, to an HloModuleProto."""

    nodes: Sequence[ConstNode]


@dataclass(frozen=True)
class WriteLiterals(Request[Protos]):
    """`Literal::ToProto` of each literal."""

    literals: Sequence[WireLiteral]


@dataclass(frozen=True)
class ReadLiterals(Request[Literals]):
    """`Literal::CreateFromProto` of each proto. `as_bytes` then has it bitcast to uint8."""

    protos: Sequence[bytes]
    as_bytes: bool = False


@dataclass(frozen=True)
class WriteTflite(Request[WrittenTflite]):
    """`write_model` of this model and its buffers, and the caller's buffers afterwards."""

    model: TfliteObject
    buffers: Sequence[TfliteContent]


@dataclass(frozen=True)
class ReadTflite(Request[TfliteContents]):
    """The buffers of `model.tflite` after `read_model`."""

    files: Files
    buffers: Sequence[TfliteLayout]


@dataclass(frozen=True)
class LoadTflite(Request[TfliteContents]):
    """Load `model.tflite` once, and give these constants as each of its interpreters holds them."""

    files: Files
    way: str
    interpreters: int
    tensors: Sequence[TflitePlace]


@dataclass(frozen=True)
class RunTflite(Request[Tensors]):
    """Load `model.tflite` once. For each of `runs`, a new interpreter's outputs after that many.

    It then gives its outputs for each of `later_feeds`, to which its inputs are resized.
    """

    files: Files
    feeds: Sequence[WireTensor]
    runs: Sequence[int]
    later_feeds: Sequence[Sequence[WireTensor]] = ()
    options: Sequence[str] = ()
    """`XNNPACK`, and any of `MEMORY_OPTIONS`."""


@dataclass(frozen=True)
class Confine(Request[Confinement]):
    """From now on, read only programs, write only the worker's own folder, and use no network."""


@dataclass(frozen=True)
class ClearStaged(Request[Done]):
    """Remove the staged files."""


@dataclass(frozen=True)
class StageFile(Request[Done]):
    """Begin a file of a user's model, which outlasts the request, or add to it."""

    name: bytes
    content: bytes
    append: bool


@dataclass(frozen=True)
class RunStaged(Request[HeldTensors]):
    """Load the staged SavedModel or GraphDef, make each run, and hold what the last one fetched."""

    kind: str
    steps: Sequence[WireRun]
    use_grappler: bool


@dataclass(frozen=True)
class ExportKeras(Request[Done]):
    """Load the staged Keras file in safe mode, and export it as the SavedModel `model`."""

    name: str


@dataclass(frozen=True)
class OpenTflite(Request[Done]):
    """Verify the staged `model.tflite` and make an interpreter of it, which is not run."""


@dataclass(frozen=True)
class HoldTfliteWords(Request[HeldTensors]):
    """Read the staged `model.tflite`. A part is a buffer, a start, an end and a word's width."""

    parts: Sequence[tuple[int, int, int, int]]


@dataclass(frozen=True)
class TakeHeld(Request[Tensors]):
    """Each piece is a held tensor's position, a first element and a count."""

    pieces: Sequence[tuple[int, int, int]]


@dataclass(frozen=True)
class ListCheckpoint(Request[CheckpointEntries]):
    """The name, dtype and shape of each tensor of a staged checkpoint."""

    prefix: str


@dataclass(frozen=True)
class RunReproducer(Request[Ran]):
    """Run the Python script `name`. A C++ worker serves this only with a reproducer linked in."""

    files: Files
    name: str


@dataclass(frozen=True)
class RunPythonTest(Request[Ran]):
    """Run the cases of the file `name`, which is written for `tf.test`."""

    files: Files
    name: str


@dataclass(frozen=True)
class ListTestCases(Request[CaseNames]):
    """Those of GoogleTest. A C++ worker serves this and the next only with a test linked in."""


@dataclass(frozen=True)
class RunTestCases(Request[CaseEvents]):
    """Run these until one crashes or takes too long, or it is too late to start another."""

    files: Files
    names: Sequence[str]
    seconds_each: int
    seconds_to_start_in: int
