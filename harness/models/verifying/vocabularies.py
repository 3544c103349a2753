"""The keys of a model's lookup tables, by the input or the feature that is looked up in each."""

import contextlib
import posixpath
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path

from harness.formats.schema import MalformedError, Proto
from harness.formats.tensor_protos import shape_in
from harness.models.reading.dataflow import TOP_LEVEL
from harness.models.reading.flow import Flow, Value, reachable
from harness.models.reading.typed_fields import pieces_in
from harness.models.verifying.features import features_behind
from harness.values.dtypes import BY_ENUM
from harness.values.tensor import Tensor

Vocabularies = Mapping[str, Tensor]
"""By an input's node, or by a feature's key after `FEATURE`."""
FEATURE = "feature "
_FILLS = ("LookupTableImport", "InitializeTable")
_FILLS_FROM_A_FILE, _FINDS = "InitializeTableFromTextFile", "LookupTableFind"
_WHOLE_LINE, _BYTES_READ = -2, 1 << 20


def vocabularies_in(
    flow: Flow, paths: Mapping[str, Sequence[str]], assets: Mapping[str, Path]
) -> Vocabularies:
    """`paths` has those of the assets that each tensor is given."""
    files = {flow.value(t): assets.get(posixpath.normpath(each[0])) for t, each in paths.items()}
    keys: dict[object, Tensor] = {}
    for place, node in flow.nodes.items():
        if (op := node.op.removesuffix("V2")) in (*_FILLS, _FILLS_FROM_A_FILE):
            table, source, *_ = flow.operands(place)
            if op == _FILLS_FROM_A_FILE:
                named = filter(None, map(files.get, _upstream(flow, source)))
                found = [_keys_in(file, node) for file in named]
            else:
                found = [*_constants(flow, source)]
            keys |= {
                flow.resource(t): each for t in flow.origins(table) for each in found if each.size
            }
    vocabularies: dict[str, Tensor] = {}
    for place, node in flow.nodes.items():
        if node.op.removesuffix("V2") == _FINDS:
            table, wanted, *_ = flow.operands(place)
            before = _upstream(flow, wanted)
            names = [each.name for each in before if each.where == TOP_LEVEL]
            names += [FEATURE + key for key in features_behind(flow, [place, *before])]
            for each in filter(None, (keys.get(flow.resource(t)) for t in flow.origins(table))):
                vocabularies = dict.fromkeys(names, each) | vocabularies
    return vocabularies


def _upstream(flow: Flow, value: Value) -> list[Value]:
    """All that it is made from, through variables too, but not through another lookup."""

    def sources(each: Value) -> list[Value]:
        node = flow.maker(each)
        if node and node.op.startswith(_FINDS):
            return []
        uses = flow.uses(each) if node and node.op == "VarHandleOp" else ()
        assigned = [Value(use.where, use.name) for use in uses if use.op == "AssignVariableOp"]
        return [*flow.originals(each), *flow.operands(each), *assigned]

    return reachable(value, sources)


def _constants(flow: Flow, value: Value) -> Iterator[Tensor]:
    """The first piece of each is plenty."""
    for node in filter(None, map(flow.maker, flow.origins(value))):
        proto = node.attr["value"].tensor if node.op == "Const" else None
        if proto and proto.dtype in BY_ENUM and len(shape := shape_in(proto.tensor_shape)) == 1:
            with contextlib.suppress(MalformedError, StopIteration):
                yield next(pieces_in(proto, BY_ENUM[proto.dtype], shape[0]))


def _keys_in(file: Path, node: Proto) -> Tensor:
    with file.open("rb") as stream:
        lines = [line.rstrip(b"\r\n") for line in stream.readlines(_BYTES_READ)]
    if (column := node.attr["key_index"].i) == _WHOLE_LINE:
        return Tensor.of_strings(lines)
    delimiter = (node.attr["delimiter"].s if "delimiter" in node.attr else b"") or b"\t"
    cells = (line.split(delimiter)[column : column + 1] for line in lines)
    return Tensor.of_strings([cell for each in cells for cell in each])
