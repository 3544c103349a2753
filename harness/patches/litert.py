"""TFLite's paths, as google-ai-edge/LiteRT spells them. Upstream takes its changes there."""

import re

_FOLDERS = {"tensorflow/compiler/mlir/lite": "tflite/converter", "tensorflow/lite": "tflite"}
# A path, an include or a label, but not a word or a file's ending.
_AS_A_PATH = r'(?:^|(?<=["/ ])){}(?=/|:\w|(?<=//{})")'
_IN_A_HEADING = re.compile(r"^\+\+\+ (b/)?tflite/", re.MULTILINE)


def for_litert(text: str) -> str:
    """Of a path, or of a file that names some."""
    for folder, moved in _FOLDERS.items():
        text = re.sub(_AS_A_PATH.format(folder, folder), moved, text)
    return text


def for_tensorflow(diff: str) -> str:
    """A diff against LiteRT becomes one against TensorFlow. Any other stays as it is."""
    if _IN_A_HEADING.search(diff):
        for folder, moved in _FOLDERS.items():
            diff = re.sub(_AS_A_PATH.format(moved, moved), folder, diff)
    return diff
