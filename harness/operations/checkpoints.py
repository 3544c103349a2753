"""V2 bundles and V1 files, through the ops that `tf.train` uses."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from harness.engine.client import Client
from harness.engine.needs import asks
from harness.formats.checkpoints import bundle_tensors, v1_tensors
from harness.formats.const_graphs import const_node, value_name
from harness.formats.op_graphs import OpGraph, text, texts
from harness.formats.schema import MalformedError
from harness.operations.graphs import fetch, files_written
from harness.protocol import messages
from harness.values import slices
from harness.values.dtypes import DType
from harness.values.slices import Slice
from harness.values.tensor import Tensor

PREFIX = "checkpoint"
_VARIANT = DType("variant", 21, "unsigned", 1, "variant_val")
_VARIANT_ENTRY = (text(f"./{PREFIX}"), texts(["variant"]), texts([""]))


@dataclass(frozen=True)
class Checkpoint:
    version: str
    files: Mapping[str, bytes]
    stored: Sequence[Tensor]
    """What the files hold, as the host reads them."""


@asks(messages.RunGraph)
def save(
    writer: Client,
    version: str,
    tensors: Sequence[Tensor],
    *,
    partitions: Sequence[Sequence[Slice]] | None = None,
    shards: int = 1,
) -> Checkpoint:
    """`version` is v1 or v2. Tensors, or their slices, are dealt out to the shards in turn."""
    entries: list[tuple[str, str, Tensor]] = []
    for index, tensor in enumerate(tensors):
        if partitions is None:
            entries.append((value_name(index), "", tensor))
        for part in partitions[index] if partitions else ():
            entries.append(
                (value_name(index), slices.spec(tensor.shape, part), slices.take(tensor, part))
            )
    shards = min(shards, len(entries))
    is_merged = version == "v2" and shards > 1
    is_final = version == "v2" and not is_merged
    paths = [f"./{PREFIX}" if is_final else f"./{PREFIX}-{shard}" for shard in range(shards)]

    graph, targets = OpGraph(), []
    for shard, path in enumerate(paths):
        names, specs, values = zip(*entries[shard::shards], strict=True)
        inputs = (text(path), texts(names), texts(specs), *values)
        dtypes = {"dtypes" if version == "v2" else "T": [value.dtype for value in values]}
        targets.append(graph.op("SaveV2" if version == "v2" else "SaveSlices", *inputs, **dtypes))
    if is_merged:
        after_saves = (f"^{target}" for target in targets)
        targets = [
            graph.op(
                "MergeV2Checkpoints",
                texts(paths),
                text(f"./{PREFIX}"),
                *after_saves,
                delete_old_dirs=False,
            )
        ]
    files = files_written(writer, graph, targets)

    schema = writer.schema
    stored = bundle_tensors(schema, files, PREFIX) if version == "v2" else v1_tensors(schema, files)
    if sorted(stored) != [value_name(index) for index in range(len(tensors))]:
        raise MalformedError(f"the checkpoint holds {sorted(stored)}")
    return Checkpoint(version, files, [stored[name] for name in sorted(stored)])


@asks(messages.RunGraph)
def restore(
    reader: Client, checkpoint: Checkpoint, specs: Sequence[str] | None = None
) -> list[Tensor]:
    """Every tensor, whole or as its entry of `specs` says."""
    graph, outputs = OpGraph(), []
    specs = specs or [""] * len(checkpoint.stored)
    names = [value_name(index) for index in range(len(specs))]
    dtypes = [tensor.dtype for tensor in checkpoint.stored]
    if checkpoint.version == "v2":
        node = graph.op("RestoreV2", text(f"./{PREFIX}"), texts(names), texts(specs), dtypes=dtypes)
        outputs = [f"{node}:{index}" for index in range(len(names))]
    else:
        for name, spec, dtype in zip(names, specs, dtypes, strict=True):
            outputs.append(
                graph.op("RestoreSlice", text(f"./{PREFIX}-*"), text(name), text(spec), dt=dtype)
            )
    return fetch(reader, graph, outputs, checkpoint.files)


@asks(messages.RunGraph)
def save_empty_variant(writer: Client) -> dict[str, bytes]:
    graph = OpGraph()
    variant = graph.node(const_node("variant", Tensor(_VARIANT, (0,)), None))
    target = graph.op("SaveV2", *_VARIANT_ENTRY, variant, dtypes=[_VARIANT])
    return files_written(writer, graph, [target])


@asks(messages.RunGraph)
def restore_variant(reader: Client, files: Mapping[str, bytes]) -> None:
    graph = OpGraph()
    files_written(reader, graph, [graph.op("RestoreV2", *_VARIANT_ENTRY, dtypes=[_VARIANT])], files)
