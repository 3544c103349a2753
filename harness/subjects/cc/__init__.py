"""The `cc` subject: TensorFlow's C++ runtime, built from source."""

import functools
from collections.abc import Collection

from harness.cpp.flags import BUILD_FACTS
from harness.cpp.sources import is_tree_source
from harness.protocol import messages
from harness.subjects.cc.recipe import Runtime, RuntimeForModels
from harness.subjects.cc.roots import has_xla
from harness.subjects.lite.recipe import is_lites
from harness.subjects.tree_subject import TreeSubject

_XLA_OPERATIONS = (messages.CompileXlaConsts, messages.WriteLiterals, messages.ReadLiterals)


class Cc(TreeSubject[Runtime]):
    name = "cc"
    about = "the C++ runtime, built from source without Grappler"
    stands_in_for = "XlaOpKernelContext, LLVM's zip_equal, and the headers that Bazel generates"
    owner_of_ops = "TensorFlow"
    recipe_kind = Runtime
    build_facts = BUILD_FACTS
    operations = (
        messages.SwappableDtypes,
        messages.KeepFreedMemory,
        messages.LoadSavedModel,
        messages.LoadV2Bundle,
        messages.RunGraph,
        messages.WriteProto,
        messages.ReadProto,
        messages.ParseServingRequest,
        messages.WriteServingReply,
        messages.WriteRecords,
        messages.ReadRecords,
        messages.WriteSnapshot,
        messages.ReadSnapshot,
        messages.WriteCompressed,
        messages.ReadCompressed,
        messages.EncodeSliceKeys,
        messages.DecodeSliceKeys,
        messages.ParseSliceSpecs,
        messages.CopySlices,
        messages.ClearStaged,
        messages.StageFile,
        messages.RunStaged,
        messages.TakeHeld,
        *_XLA_OPERATIONS,
    )

    @functools.cached_property
    def recipe(self) -> Runtime:
        """For a user's model, no more is built than it needs, unless the main job has built it."""
        whole = super().recipe
        if self.settings.is_confined and not self.cache.has(whole.stock(self.architecture)):
            return RuntimeForModels(self.cache, self.tree())
        return whole

    def has_source_for(self, path: str) -> bool:
        return is_tree_source(path) and not is_lites(path)

    def costly_dtypes(self, op: str) -> Collection[str]:
        return self.recipe.costly_dtypes(op)

    def why_lacking(self, operation: str) -> str | None:
        is_xlas = any(request.operation == operation for request in _XLA_OPERATIONS)
        if is_xlas and not has_xla(self.recipe.stock_sources):
            return f"The source of TensorFlow {self.tree()} has no XLA"
        return None
