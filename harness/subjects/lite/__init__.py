"""The `lite` subject: TFLite's C++ interpreter, built from source."""

from harness.cpp.sources import is_tree_source
from harness.protocol import messages
from harness.subjects.lite.recipe import BUILD_FACTS, OPTIONAL_LOADERS, Interpreter, is_lites
from harness.subjects.tree_subject import TreeSubject


class Lite(TreeSubject[Interpreter]):
    name = "lite"
    about = "TFLite's C++ interpreter with its built-in kernels and no delegate"
    stands_in_for = "the kernels that a run does not need, and two libraries' headers"
    owner_of_ops = "TFLite"
    optional_parts = tuple(OPTIONAL_LOADERS)
    recipe_kind = Interpreter
    build_facts = BUILD_FACTS
    operations = (messages.LoadTflite, messages.RunTflite)

    def has_source_for(self, path: str) -> bool:
        return is_tree_source(path) and is_lites(path)
