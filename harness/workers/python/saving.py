"""Runs `save.py` from `save` to the written file, on a graph that the host built.

Tracing cannot give a Const any encoding that we choose, and needs the native runtime. So
the tracing and checkpointing around the proto handling are stood in for; that handling is not.
"""

from __future__ import annotations

import contextlib
from typing import Any

import numpy as np
from tensorflow.core.protobuf import meta_graph_pb2
from tensorflow.python.framework import byte_swap_tensor, dtypes, tensor_util
from tensorflow.python.saved_model import constants, save
from tensorflow.python.trackable import base

from .arrays import fill_consts
from .frames import Message
from .registry import StandIn, operation, replaced, returning

_NOTHING = returning(None)
_NO_SCOPE = returning(contextlib.nullcontext())


@operation
def swappable_dtypes(_request: Message) -> Message:
    return {"dtypes": [dtype.as_datatype_enum for dtype in byte_swap_tensor.byte_swappable]}


def refusal_of_encoding(request: Message) -> Message | None:
    """Which dtypes `tf.constant` can store as `tensor_content` depends on the version."""
    if request.get("encoding") == "tensor_content":
        for dtype in (dtypes.as_dtype(value["dtype"]) for value in request["constants"].values()):
            if not tensor_util.make_tensor_proto(np.ones(2, dtype.as_numpy_dtype)).tensor_content:
                return {"refused": f"tf.constant does not store {dtype.name} as tensor_content"}
    return None


@operation
def save_model(request: Message) -> Message:
    traced = meta_graph_pb2.MetaGraphDef.FromString(request["proto"])
    fill_consts(traced.graph_def, request)
    with replaced(save, **_tracing_that_gives(traced)):
        save.save(base.Trackable(), "model")
    return {}


def _tracing_that_gives(traced: Any) -> dict[str, object]:
    graph = StandIn(as_default=_NO_SCOPE, _as_graph_def=returning((traced.graph_def, 0)))
    assets = StandIn(asset_initializers_by_resource={}, asset_defs=[], asset_index={})
    assets.asset_filename_map = {}
    init_signature = traced.signature_def[constants.INIT_OP_SIGNATURE_KEY]

    def saveable_view(graph_view: object, options: object) -> StandIn:
        return StandIn(
            augmented_graph_view=graph_view,
            options=options,
            get_concrete_resource_initializers=list,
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
