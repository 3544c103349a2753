"""Records, from an imported wheel, its proto descriptors, its ops and its native modules."""

import json
import sys
from pathlib import Path
from types import ModuleType
from typing import Any

import tensorflow as tf
from google.protobuf import descriptor_pb2
from tensorflow.compiler.xla.service import hlo_pb2
from tensorflow.core.example import example_pb2
from tensorflow.core.protobuf import config_pb2, saved_model_pb2, tensor_bundle_pb2
from tensorflow.core.util import saved_tensor_slice_pb2
from tensorflow.python.client import pywrap_tf_session


def descriptors() -> bytes:
    in_import_order: dict[str, Any] = {}

    def add(file: Any) -> None:
        for dependency in file.dependencies:
            add(dependency)
        in_import_order[file.name] = descriptor_pb2.FileDescriptorProto.FromString(
            file.serialized_pb
        )

    of_files = saved_model_pb2, tensor_bundle_pb2, saved_tensor_slice_pb2
    for module in config_pb2, example_pb2, hlo_pb2, *of_files:
        add(module.DESCRIPTOR)
    return descriptor_pb2.FileDescriptorSet(file=in_import_order.values()).SerializeToString()


def native_modules() -> dict[str, dict[str, object]]:
    """Each native module's names, with the value where it is a plain constant."""
    modules: dict[str, dict[str, object]] = {}

    def add(name: str, module: ModuleType | None) -> None:
        modules[name] = {}
        for key, value in vars(module).items() if module else ():
            if isinstance(value, ModuleType) and value.__name__.endswith(f".{key}"):
                add(f"{name}.{key}", value)
            elif not key.startswith("_"):
                modules[name][key] = value if type(value) in (int, str) else None

    package = Path(tf.__file__).parent
    for library in package.rglob("*.so"):
        name = ".".join(library.relative_to(package.parent).with_suffix("").parts)
        add(name, sys.modules.get(name))
    return modules


Path(sys.argv[1]).write_bytes(descriptors())
Path(sys.argv[2]).write_text(json.dumps({"version": tf.__version__, "modules": native_modules()}))
Path(sys.argv[3]).write_bytes(pywrap_tf_session.TF_GetBuffer(pywrap_tf_session.TF_GetAllOpList()))
