"""The `cc` subject: TensorFlow's C++ runtime, built from source."""

import json
from collections.abc import Collection, Mapping
from dataclasses import replace
from pathlib import Path

from harness.environments import cc, cc_source, kernels
from harness.environments.cache import BuildStep
from harness.environments.cc_flags import FLAGS
from harness.environments.programs import Program
from harness.errors import BadInputError
from harness.subjects.subject import Subject
from harness.values.architectures import Architecture
from harness.workers.python import messages

_BUILD = {"flags": " ".join(FLAGS), "optimisation": "-O1, but -O0 for files that seldom run"}


class Cc(Subject):
    name = "cc"
    about = "the C++ runtime, built from source without Grappler or most kernels"
    stands_in_for = "XlaOpKernelContext, and the headers that Bazel generates"
    is_slow_to_build = True
    operations = (
        messages.SwappableDtypes,
        messages.KeepFreedMemory,
        messages.LoadSavedModel,
        messages.LoadV2Bundle,
        messages.RunGraph,
        messages.WriteProto,
        messages.ReadProto,
        messages.WriteRecords,
        messages.ReadRecords,
        messages.EncodeSliceKeys,
        messages.DecodeSliceKeys,
        messages.ParseSliceSpecs,
        messages.CopySlices,
        messages.CompileXlaConsts,
        messages.WriteLiterals,
        messages.ReadLiterals,
    )

    def version(self) -> str:
        return cc_source.VERSION

    def build_step(self, architecture: Architecture) -> BuildStep:
        return cc.stock_worker(architecture)

    def program(self, architecture: Architecture, patched: Mapping[str, bytes]) -> Program:
        return replace(cc.program(self.cache, architecture, patched), build=_BUILD)

    def source(self) -> Path:
        return self.cache.get(cc_source.tensorflow_source())

    def has_source_for(self, path: str) -> bool:
        return path.startswith("tensorflow/") and path.endswith((".cc", ".h"))

    def takes(self, path: str) -> bool:
        if path.endswith(".proto"):
            raise BadInputError(f"{path} cannot be patched: the wheel's native code is not rebuilt")
        if not super().takes(path):
            return False
        built = self.cache.get(self.build_step(self.architecture))
        is_new = not (self.source() / path).exists()
        return is_new or path in json.loads((built / cc.BUILT_FROM).read_bytes())

    def model_worker(self, architecture: Architecture, ops: kernels.Ops) -> kernels.ModelWorker:
        worker = kernels.model_worker(self.cache, architecture, ops)
        return replace(worker, program=replace(worker.program, build=_BUILD))

    def ops_lacking(self, ops: Collection[str]) -> dict[str, str]:
        return kernels.ops_too_new(self.cache, ops)
