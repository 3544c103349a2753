"""Script code that loads a file or runs ops, and returns the value that comes out."""

from harness.formats.schema import Proto, Schema
from harness.protocol.wire import from_wire
from harness.reports.scripts import literals
from harness.reports.scripts.faults import Fault, FaultyRequests
from harness.reports.scripts.literals import Code
from harness.values.dtypes import BY_ENUM
from harness.values.tensor import Tensor
from harness.workers.python.frames import Message

_GRAPH_FILE = "graph.pb"
# The inputs and attributes that `tf.raw_ops` takes. A star gathers the remaining inputs.
_RAW_OPS = {
    "Bitcast": ("input", "type"),
    "DecodeRaw": ("bytes", "out_type little_endian"),
    "Fingerprint": ("data method", ""),
    "MergeV2Checkpoints": ("checkpoint_prefixes destination_prefix", "delete_old_dirs"),
    "ParseTensor": ("serialized", "out_type"),
    "RestoreSlice": ("file_pattern tensor_name shape_and_slice", "dt"),
    "RestoreV2": ("prefix tensor_names shape_and_slices", "dtypes"),
    "SaveSlices": ("filename tensor_names shapes_and_slices *data", ""),
    "SaveV2": ("prefix tensor_names shape_and_slices *tensors", ""),
    "SerializeTensor": ("tensor", ""),
}


def reading_code(fault: Fault, faulty: FaultyRequests) -> Code | None:
    first, last = faulty.requests[0], faulty.requests[-1]
    files, imports = dict(first.get("files", {})), []
    match last["operation"]:
        case "load_saved_model":
            lines, result = _load(last, faulty.output)
        case "load_graph":
            imports = ["from tensorflow.python.saved_model.loader_impl import SavedModelLoader"]
            lines, result = _load_graph(last, faulty.output)
        case "read_meta_graph":
            imports = ["from tensorflow.python.framework.meta_graph import read_meta_graph_file"]
            lines, result = _read_meta_graph(last, faulty.output)
        case "read_records":
            lines = ['records = [record.numpy() for record in tf.data.TFRecordDataset("records")]']
            result = "np.array(records, object)"
        case _:
            calls = [
                _raw_op_calls(fault.prepared.pool.subjects.wheel.schema, r) for r in faulty.requests
            ]
            if all(calls):
                del files[_GRAPH_FILE]
                lines = [line for some in calls for line in some]
                result = _raw_op_result(last, faulty.output)
            elif len(faulty.requests) == 1:
                lines, result = _session(last, faulty.output)
            else:
                return None
    if isinstance(faulty.expected, Tensor):
        lines, expected = [*lines, f"return {result}"], literals.array(faulty.expected)
    else:
        lines, expected = [*lines, 'return "no error"'], repr(faulty.expected)
    return Code("\n".join(lines), expected, files, imports)


def _load(request: Message, output: int) -> tuple[list[str], str]:
    lines, options, call = [], "", "serve()"
    if not any("variables" in name for name in request["files"]):
        lines = ["options = tf.saved_model.LoadOptions(experimental_skip_checkpoint=True)"]
        options = ", options"
    if request["jit_compile"]:
        call = "tf.function(lambda: serve(), jit_compile=True, autograph=False)()"
    lines += [
        f'model = tf.saved_model.load("model", {request["tags"]!r}{options})',
        'serve = model.signatures["serving_default"]',
        f"outputs = {call}",
    ]
    return lines, f"outputs[{request['outputs'][output]!r}]"


def _load_graph(request: Message, output: int) -> tuple[list[str], str]:
    lines = [
        f'loader, tags = SavedModelLoader("model"), {request["tags"]!r}',
        *["loader.load_graph(tf.Graph(), tags)"] * (request["times"] - 1),
        "graph = tf.Graph()",
        "loader.load_graph(graph, tags)",
        'signature = loader.get_meta_graph_def_from_tags(tags).signature_def["serving_default"]',
        f"name = signature.outputs[{request['outputs'][output]!r}].name",
        "value = tf.compat.v1.Session(graph=graph).run(name)",
    ]
    return lines, "value"


def _read_meta_graph(request: Message, output: int) -> tuple[list[str], str]:
    function, node = request["nodes"][output]
    lines = ['graph = read_meta_graph_file("graph").graph_def']
    if function:
        lines += ["functions = {f.signature.name: f for f in graph.library.function}"]
    nodes = f"functions[{function!r}].node_def" if function else "graph.node"
    lines += [f"node = next(node for node in {nodes} if node.name == {node!r})"]
    return lines, 'tf.make_ndarray(node.attr["value"].tensor)'


def _session(request: Message, output: int) -> tuple[list[str], str]:
    feeds = "".join(
        f"    {name!r}: {literals.array(from_wire(value))},\n"
        for name, value in request["feeds"].items()
    )
    wanted = [*request["fetches"], *request["targets"]]
    lines = [
        f'with open("{_GRAPH_FILE}", "rb") as file, tf.Graph().as_default() as graph:',
        '    tf.import_graph_def(tf.compat.v1.GraphDef.FromString(file.read()), name="")',
        *[f"feeds = {{\n{feeds}}}"] * bool(feeds),
        f"values = tf.compat.v1.Session(graph=graph).run({wanted!r}{', feeds' * bool(feeds)})",
    ]
    return lines, f"values[{output}]"


def _raw_op_calls(schema: Schema, request: Message) -> list[str]:
    """Empty if the graph has an op that is not in the table."""
    if not request["feeds"]:
        return []
    graph = schema.parse("GraphDef", request["files"][_GRAPH_FILE])
    nodes = [node for node in graph.node if node.op != "Placeholder"]
    if any(node.op not in _RAW_OPS for node in nodes):
        return []
    return [_raw_op_call(node, request["feeds"]) for node in nodes]


def _raw_op_call(node: Proto, feeds: Message) -> str:
    inputs, attributes = (names.split() for names in _RAW_OPS[node.op])
    fed = (feeds[f"{name}:0"] for name in node.input if not name.startswith("^"))
    values = [literals.constant(from_wire(value)) for value in fed]
    arguments = [
        f"{name[1:]}=[{', '.join(values[at:])}]" if name[0] == "*" else f"{name}={values[at]}"
        for at, name in enumerate(inputs)
    ]
    arguments += [f"{name}={_attribute(node.attr[name])}" for name in attributes]
    listed = "".join(f"    {argument},\n" for argument in arguments)
    return f"{node.name.lower()} = tf.raw_ops.{node.op}(\n{listed})"


def _raw_op_result(request: Message, output: int) -> str:
    if not request["fetches"]:
        return ""
    name, _, index = str(request["fetches"][output]).partition(":")
    return f"{name.lower()}[{index}]" if name.startswith("RestoreV2") else name.lower()


def _attribute(value: Proto) -> str:
    if value.HasField("b"):
        return repr(value.b)
    names = ", ".join(literals.dtype_of(BY_ENUM[n]) for n in value.list.type or [value.type])
    return f"[{names}]" if value.HasField("list") else names
