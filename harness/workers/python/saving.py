"""Runs `save.py` from `save` to the written file, on a graph that the host built.

Tracing cannot give a Const any encoding that we choose, and needs the native runtime. So
the tracing and checkpointing around the proto handling are stood in for; that handling is not.
"""

from __future__ import annotations

import contextlib
from typing import Any

from tensorflow.core.protobuf import meta_graph_pb2
from tensorflow.python.framework import byte_swap_tensor
from tensorflow.python.saved_model import builder_impl, constants, save, tag_constants
from tensorflow.python.trackable import base

from ...protocol.messages import (
    Done,
    DtypeNumbers,
    SaveModel,
    SaveWithBuilder,
    SwappableDtypes,
)
from .consts import fill_contents
from .registry import operation
from .stand_ins import StandIn, replaced, returning

_NOTHING = returning(None)
_NO_SCOPE = returning(contextlib.nullcontext())


@operation
def swappable_dtypes(_request: SwappableDtypes) -> DtypeNumbers:
    return DtypeNumbers([dtype.as_datatype_enum for dtype in byte_swap_tensor.byte_swappable])


@operation
def save_model(request: SaveModel) -> Done:
    traced = meta_graph_pb2.MetaGraphDef.FromString(request.proto)
    fill_contents(traced.graph_def, request.contents)
    return save_traced(traced)


@operation
def save_with_builder(request: SaveWithBuilder) -> Done:
    traced = meta_graph_pb2.MetaGraphDef.FromString(request.proto)
    fill_contents(traced.graph_def, request.contents)
    saver = StandIn(save=_NOTHING, export_meta_graph=returning(traced))
    builder = builder_impl.SavedModelBuilder("model")
    builder.add_meta_graph_and_variables(None, [tag_constants.SERVING], saver=saver)
    builder.save()
    return Done()


def save_traced(traced: Any) -> Done:
    with replaced(save, **_tracing_that_gives(traced)):
        save.save(base.Trackable(), "model")
    return Done()


def _tracing_that_gives(traced: Any) -> dict[str, object]:
    graph = StandIn(as_default=_NO_SCOPE, _as_graph_def=returning((traced.graph_def, 0)))
    assets = StandIn(asset_initializers_by_resource={}, asset_defs=[], asset_index={})
    assets.asset_filename_map = {}
    init_signature = traced.signature_def[constants.INIT_OP_SIGNATURE_KEY]

    def saveable_view(graph_view: object, options: object) -> StandIn:
        return StandIn(
            augmented_graph_view=graph_view,
            options=options,
            get_concrete_resource_initializers=returning([]),
            map_resources=returning(({}, {}, assets)),
            gradient_defs=[],
            nodes=[],
            node_paths={},
        )

    saver = StandIn(to_proto=returning(traced.saver_def))
    return {
        "_AugmentedGraphView": returning(StandIn(set_signature=_NOTHING)),
        "_SaveableView": saveable_view,
        "_dependency_sorted_node_ids": _NOTHING,
        "_generate_signatures": returning(traced.signature_def),
        "_serialize_object_graph": returning(traced.object_graph_def),
        "_trace_gradient_functions": _NOTHING,
        "checkpoint": StandIn(TrackableSaver=returning(StandIn(save=_NOTHING))),
        "context": StandIn(executing_eagerly=returning(False)),
        "control_flow_ops": StandIn(no_op=returning(StandIn(name="NoOp"))),
        "fingerprinting_utils": StandIn(write_fingerprint=_NOTHING),
        "functional_saver": StandIn(MultiDeviceSaver=StandIn(from_saveables=returning(saver))),
        "ops": StandIn(
            Graph=returning(graph),
            control_dependencies=_NO_SCOPE,
            dismantle_graph=_NOTHING,
            inside_function=returning(False),
        ),
        "pywrap_saved_model": StandIn(Save=_NOTHING),
        "save_util_v1": StandIn(frozen_saveables_and_savers=returning(([], {}))),
        "signature_def_utils": StandIn(op_signature_def=returning(init_signature)),
        "signature_serialization": StandIn(
            canonicalize_signatures=returning(({}, {}, {})),
            create_signature_map=_NOTHING,
            find_function_to_export=_NOTHING,
            validate_augmented_graph_view=_NOTHING,
        ),
    }
