"""The `py` subject's loaders: TensorFlow's own, up to where they hand a graph to native code."""

from __future__ import annotations

import contextlib
from collections.abc import Callable
from typing import Any

from tensorflow.core.protobuf import meta_graph_pb2
from tensorflow.python.saved_model import load, load_v1_in_v2, loader_impl

from ...protocol.messages import (
    Done,
    LoadGraph,
    LoadSavedModel,
    SaveConstants,
    Tensors,
)
from .consts import const_values, fill_as_tf_constant
from .registry import operation
from .saving import save_traced
from .stand_ins import StandIn, StandInError, replaced, returning

_NO_SCOPE = returning(contextlib.nullcontext())


class _HandedOver(BaseException):
    """Carries out the MetaGraphDef that the native runtime would have been given."""


def _graph_handed_over(load_it: Callable[[], object]) -> Any:
    try:
        load_it()
    except _HandedOver as handed:
        return handed.args[0].graph_def
    raise StandInError("the loader returned without building a graph")


@operation
def save_constants(request: SaveConstants) -> Done:
    """`tf.constant` is `make_tensor_proto`, whose result goes into the host's graph."""
    traced = meta_graph_pb2.MetaGraphDef.FromString(request.proto)
    fill_as_tf_constant(traced.graph_def, request.constants)
    return save_traced(traced)


@operation
def load_saved_model(request: LoadSavedModel) -> Tensors:
    def loader(_object_graph: object, saved_model: Any, *_rest: object) -> None:
        raise _HandedOver(saved_model.meta_graphs[0])

    def load_functions(library: object, **_options: object) -> None:
        raise _HandedOver(meta_graph_pb2.MetaGraphDef(graph_def={"library": library}))

    # A model from TensorFlow 1 takes another way, on which its functions are handed over first.
    functions = StandIn(load_function_def_library=load_functions)
    with (
        replaced(load, Loader=loader, ops=StandIn(init_scope=_NO_SCOPE)),
        replaced(load_v1_in_v2, function_deserialization=functions, ops=StandIn(uid=returning(0))),
    ):
        graph = _graph_handed_over(lambda: load.load("model", request.tags))
    return Tensors(const_values(graph, request.nodes, as_loader=True))


@operation
def load_graph(request: LoadGraph) -> Tensors:
    def import_meta_graph(meta_graph: object, **_options: object) -> None:
        raise _HandedOver(meta_graph)

    loader, target = loader_impl.SavedModelLoader("model"), StandIn(as_default=_NO_SCOPE)
    saver = StandIn(_import_meta_graph_with_return_elements=import_meta_graph)
    with replaced(loader_impl, tf_saver=saver):
        for _ in range(request.times):
            graph = _graph_handed_over(lambda: loader.load_graph(target, request.tags))
    return Tensors(const_values(graph, request.nodes))
