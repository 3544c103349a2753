"""Real Keras models with random weights, for the slow tests.

    python benchmarks/keras_models.py NEW_FOLDER NAME...

Each is saved as NAME.keras and exported as the SavedModel NAME. Those that take images are also
converted, to NAME.tflite and NAME-int8.tflite. Those with named inputs also take a `tf.Example`.
"""

import subprocess
import sys
from pathlib import Path

from harness.cache.store import Cache
from harness.wheels.releases import NEWEST
from harness.wheels.wheel import Wheel, python_with

_EXPORT = """
import pathlib, sys
import keras, numpy as np, tensorflow as tf
from keras import layers

def cnn():
    return keras.Sequential([
        keras.Input((12, 12, 3)),
        layers.Normalization(mean=[0.4, 0.5, 0.6], variance=[0.1, 0.2, 0.3]),
        layers.Conv2D(4, 3), layers.BatchNormalization(), layers.ReLU(), layers.MaxPool2D(),
        layers.Flatten(), layers.Dense(3, activation="softmax"),
    ])

def text():
    return keras.Sequential([
        keras.Input((1,), dtype="string"),
        layers.TextVectorization(vocabulary=list("0123456789"), output_sequence_length=6),
        layers.Embedding(12, 8), layers.LSTM(8), layers.Dense(2, activation="softmax"),
    ])

def lstm():
    return keras.Sequential([
        keras.Input((6, 2)), layers.LSTM(8, return_sequences=True), layers.LSTM(4),
        layers.Dense(1, activation="sigmoid"),
    ])

def tabular():
    dtypes = {"amount": "float32", "country": "string", "merchant": "int64"}
    given = {name: keras.Input((1,), dtype=dtype, name=name) for name, dtype in dtypes.items()}
    x = layers.Concatenate()([
        layers.Normalization(mean=80.0, variance=900.0)(given["amount"]),
        layers.StringLookup(vocabulary=["DE", "JP", "US"], output_mode="one_hot")(given["country"]),
        layers.IntegerLookup(vocabulary=[5411, 5812], output_mode="multi_hot")(given["merchant"]),
    ])
    return keras.Model(given, layers.Dense(1, "sigmoid")(layers.Dense(16, "relu")(x)))

def transformer():
    tokens = keras.Input((8,), dtype="int32")
    x = layers.Embedding(16, 16)(tokens)
    x = layers.LayerNormalization()(x + layers.MultiHeadAttention(2, 8)(x, x))
    x = layers.LayerNormalization()(x + layers.Dense(16)(layers.Dense(32, activation="gelu")(x)))
    return keras.Model(tokens, layers.Dense(3)(layers.GlobalAveragePooling1D()(x)))

def mobilenet():
    model = keras.applications.MobileNetV2(weights=None)
    # Untrained, its activations fade to nothing, and every image would give the same answer.
    for layer in model.layers:
        if isinstance(layer, layers.BatchNormalization):
            layer.momentum = 0.0
    model(images(model, 4), training=True)
    return model

def images(model, count):
    return np.random.uniform(0.05, 1, (count, *model.input_shape[1:])).astype("float32")

def export_for_examples(model, path):
    specs = {name: tf.TensorSpec(x.shape, x.dtype, name) for name, x in model.input.items()}
    features = {name: tf.io.FixedLenFeature([1], spec.dtype) for name, spec in specs.items()}
    archive = keras.export.ExportArchive()
    archive.track(model)
    archive.add_endpoint("serve", lambda columns: model(columns), [specs])
    parsing = lambda examples: model(tf.io.parse_example(examples, features))
    archive.add_endpoint("examples", parsing, [tf.TensorSpec([None], tf.string, "examples")])
    archive.write_out(path)

for name in sys.argv[2:]:
    keras.utils.set_random_seed(1)
    model, path = globals()[name](), f"{sys.argv[1]}/{name}"
    model.save(f"{path}.keras")
    if isinstance(model.input, dict):
        export_for_examples(model, path)
        continue
    takes_images = len(model.input_shape) == 4
    if takes_images:
        model(images(model, 1))
    spec = tf.TensorSpec(model.input_shape, model.inputs[0].dtype, name="x")
    model.export(path, input_signature=[spec])
    for suffix in ("", "-int8") if takes_images else ():
        converter = tf.lite.TFLiteConverter.from_saved_model(path, ["serving_default"])
        if suffix:
            converter.optimizations = [tf.lite.Optimize.DEFAULT]
            converter.representative_dataset = lambda: ([images(model, 1)] for _ in range(4))
        pathlib.Path(f"{path}{suffix}.tflite").write_bytes(converter.convert())
"""


def export(folder: Path, *names: str) -> None:
    folder.mkdir(parents=True, exist_ok=True)
    python = python_with(Wheel(Cache(), NEWEST).site())
    subprocess.run([*python, _EXPORT, folder, *names], check=True, stdout=subprocess.DEVNULL)


if __name__ == "__main__":
    export(Path(sys.argv[1]), *sys.argv[2:])
