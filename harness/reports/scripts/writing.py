"""Script code that has TensorFlow write a file, and returns the value that the file holds."""

from harness.formats.tensor_protos import tensor_fields
from harness.formats.tflite import TENSOR_TYPES
from harness.judging.observations import Anomaly
from harness.reports.scripts import literals
from harness.reports.scripts.faults import Fault, NoScriptError
from harness.reports.scripts.literals import Code
from harness.values.dtypes import STRING
from harness.values.tensor import Tensor
from harness.workers.python.frames import Message

_TENSOR_PROTO = "from tensorflow.core.framework.tensor_pb2 import TensorProto"
_CALLERS_VALUE = "caller's value"
# `tf.constant` gives these typed fields, and only `tf.constant` makes a top-level Const.
_NEVER_CONTENT = ("bool", "complex64", "complex128", "quint16", "uint16")


def writing_code(fault: Fault) -> Code | None:
    """None if the side that is to blame was not asked to write one of these files."""
    request = fault.requests[0]
    if request["operation"] == "write_records" and fault.check.what == "file":
        return _records(fault, request)
    makers = {
        "save_model": _saved_model,
        "save_constants": _saved_model,
        "save_variables": _variable,
        "write_graph": _graph,
        "write_tflite": _tflite,
        "read_tflite": _tflite,
    }
    if request["operation"] not in makers:
        return None
    match fault.cases:
        case [Tensor() as tensor]:
            return makers[request["operation"]](fault, request, tensor)
    raise NoScriptError(fault)


def _proto(fault: Fault, tensor: Tensor) -> list[str]:
    """Lines that make `proto`, in the cell's encoding."""
    encoding = fault.prepared.cell.encoding
    if encoding != "tensor_content":
        proto = fault.prepared.pool.subjects.wheel.schema.new(
            "TensorProto", **tensor_fields(tensor, encoding)
        )
        return [f"proto = TensorProto.FromString({literals.octets(proto.SerializeToString())})"]
    shape = f"tf.TensorShape({list(tensor.shape)}).as_proto()"
    return [
        f"proto = TensorProto(dtype={literals.dtype_of(tensor.dtype)}.as_datatype_enum)",
        f"proto.tensor_shape.CopyFrom({shape})",
        "proto.tensor_content = expect().tobytes()  # In memory, it is in this CPU's order.",
    ]


def _saved_model(fault: Fault, request: Message, tensor: Tensor) -> Code:
    cell, dtype = fault.prepared.cell, literals.dtype_of(tensor.dtype)
    imports = ["from tensorflow.core.protobuf.saved_model_pb2 import SavedModel"]
    nodes, name = "[n for f in graph.library.function for n in f.node_def]", "value"
    if cell.placement == "top_level":
        is_content = tensor.size > 1 and tensor.dtype.name not in _NEVER_CONTENT
        if request["operation"] == "save_model" and is_content != (
            cell.encoding == "tensor_content"
        ):
            raise NoScriptError(fault)
        lines = [f"captured = tf.constant(expect(), {dtype})  # It is saved as a top-level Const."]
        made, nodes, name = "tf.identity(captured)", "graph.node", "Const"
    elif request["operation"] == "save_constants":
        lines, made = [], f'tf.constant(expect(), {dtype}, name="value")'
    else:
        lines = _proto(fault, tensor)
        made = f'tf.raw_ops.Const(value=proto, dtype={dtype}, name="value")'
        if cell.placement == "attribute":
            lines += [
                "value = tf.compat.v1.AttrValue(tensor=proto)",
                'attrs = {"value": value, "dtype": tf.compat.v1.AttrValue(type=proto.dtype)}',
            ]
            made = (
                "tf.compat.v1.get_default_graph().create_op(\n"
                f'    "HostConst", [], [{dtype}], name="value", attrs=attrs\n).outputs[0]'
            )
        imports.insert(0, _TENSOR_PROTO)
    if cell.placement == "nested_function":
        lines, made = [*lines, f"inner = tf.function(lambda: {made}, autograph=False)"], "inner()"
    lines += [
        "module = tf.Module()",
        f"serve = lambda: {made}",
        "module.serve = tf.function(serve, input_signature=[], autograph=False)",
        'tf.saved_model.save(module, "model")',
        'with open("model/saved_model.pb", "rb") as file:',
        "    graph = SavedModel.FromString(file.read()).meta_graphs[0].graph_def",
        f"nodes = {nodes}",
        f'node = next(node for node in nodes if node.name == "{name}")',
        _return_stored(tensor),
    ]
    return Code("\n".join(lines), literals.array(tensor), imports=imports)


def _variable(fault: Fault, _request: Message, tensor: Tensor) -> Code:
    if not isinstance(fault.check.observed, Anomaly):
        raise NoScriptError(fault)
    lines = [
        "module = tf.Module()",
        f"value = tf.constant(expect(), {literals.dtype_of(tensor.dtype)})",
        "module.held = tf.Variable(value, trainable=False)",
        'tf.saved_model.save(module, "model")',
        'return tf.saved_model.load("model").held',
    ]
    return Code("\n".join(lines), literals.array(tensor))


def _graph(fault: Fault, request: Message, tensor: Tensor) -> Code:
    graph = "graph.graph_def" if request["kind"] == "MetaGraphDef" else "graph"
    at_top_level = fault.prepared.cell.placement == "top_level"
    nodes = "node" if at_top_level else "library.function.add().node_def"
    imports = [_TENSOR_PROTO]
    lines = [
        *_proto(fault, tensor),
        f"graph = tf.compat.v1.{request['kind']}()",
        f'node = {graph}.{nodes}.add(name="value", op="Const")',
        'node.attr["dtype"].type = proto.dtype',
        'node.attr["value"].tensor.CopyFrom(proto)',
        f'tf.io.write_graph(graph, ".", "graph", as_text={request["as_text"]})',
    ]
    if fault.check.what == _CALLERS_VALUE:
        lines += ['return tf.make_ndarray(node.attr["value"].tensor)  # The caller\'s own proto.']
    else:
        parse = "graph.ParseFromString(file.read())"
        if request["as_text"]:
            imports.insert(0, "from google.protobuf import text_format")
            parse = "graph = text_format.Parse(file.read(), type(graph)())"
        lines += ['with open("graph", "rb") as file:', f"    {parse}"]
        lines += [
            f"node = {graph}.{nodes.replace('.add()', '[0]')}[0]",
            _return_stored(tensor),
        ]
    return Code("\n".join(lines), literals.array(tensor), imports=imports)


def _return_stored(tensor: Tensor) -> str:
    types = f"{literals.dtype_of(tensor.dtype)}, {literals.word_type(tensor.dtype)}"
    return f'return stored_value(node.attr["value"].tensor, {types})'


def _records(fault: Fault, request: Message) -> Code:
    assert isinstance(fault.check.expected, Tensor)
    lines = [
        'with tf.io.TFRecordWriter("records") as writer:',
        *(f"    writer.write({literals.octets(record)})" for record in request["records"]),
        'return np.fromfile("records", np.uint8)',
    ]
    return Code("\n".join(lines), literals.array(fault.check.expected))


def _tflite(fault: Fault, request: Message, tensor: Tensor) -> Code:
    """Reading is here too, since the buffer's layout is known only from the case."""
    imports = ["from tensorflow.lite.tools import flatbuffer_utils"]
    right = fault.check.expected if isinstance(fault.check.expected, Tensor) else tensor
    if tensor.dtype is STRING:
        raise NoScriptError(fault)
    order, files = "", request.get("files", {})
    if request["operation"] == "read_tflite":
        lines = ['model = flatbuffer_utils.read_model("model.tflite")']
    else:
        imports.insert(0, "from tensorflow.lite.python import schema_py_generated as schema")
        kind = TENSOR_TYPES[tensor.dtype.name]
        lines = [
            "tensor, buffer = schema.TensorT(), schema.BufferT()",
            f"tensor.type, tensor.shape, tensor.buffer = {kind}, {list(tensor.shape)}, 1",
            "buffer.data = np.frombuffer(expect().tobytes(), np.uint8)",
            "subgraph, model = schema.SubGraphT(), schema.ModelT()",
            "subgraph.tensors, subgraph.operators = [tensor], []",
            "model.version, model.subgraphs, model.operatorCodes = 3, [subgraph], []",
            "model.buffers = [schema.BufferT(), buffer]",
            'flatbuffer_utils.write_model(model, "model.tflite")',
        ]
        if fault.check.what != _CALLERS_VALUE:
            order = "<"
            lines += [
                'with open("model.tflite", "rb") as file:  # Its buffers must be little-endian.',
                "    root = schema.Model.GetRootAsModel(file.read(), 0)",
                "model = schema.ModelT.InitFromObj(root)",
            ]
    dtype = tensor.dtype
    lines += [
        f'words = np.frombuffer(bytes(model.buffers[1].data), "{order}u{dtype.width}")',
        f"words = words.astype({literals.word_type(dtype)})",
        f"return array(tf.{dtype.name}, {list(tensor.shape)}, words)",
    ]
    return Code("\n".join(lines), literals.array(right), files, imports)
