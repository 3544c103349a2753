"""TensorFlow's tools that load a SavedModel's proto, change it and write it back."""

from __future__ import annotations

import shutil

from tensorflow.compiler.mlir.quantization.tensorflow.python import save_model
from tensorflow.python.saved_model import method_name_updater

from ...protocol.messages import Done, EditSavedModel
from .registry import operation


@operation
def edit_saved_model(request: EditSavedModel) -> Done:
    shutil.copytree("model", "edited")
    if request.tool == "function_alias":
        save_model._save_function_alias("edited", request.tags, {"function": "alias"})
    else:
        updater = method_name_updater.MethodNameUpdater("edited")
        updater.replace_method_name("serving_default", "other", request.tags)
        updater.save()
    return Done()
