"""Values as Python source. Whatever a value holds, it stays a value."""

import base64
import textwrap
import zlib
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

from harness.values.dtypes import LATER_DTYPES, STRING, DType
from harness.values.tensor import Tensor

_MOST_SPELLED_OUT = 64
_LINE = 88


@dataclass(frozen=True)
class Code:
    """The parts of a script that differ from fault to fault."""

    body: str
    """Statements that end by returning what TensorFlow gives."""
    expected: str
    files: Mapping[str, bytes] = field(default_factory=dict)
    imports: Sequence[str] = ()


def comment(text: str) -> str:
    return ascii(" ".join(text.splitlines())[:300])[1:-1]


def packed(data: bytes) -> str:
    lines = textwrap.wrap(base64.b64encode(zlib.compress(data, 9)).decode(), _LINE)
    return "unpack(\n" + "".join(f'    "{line}"\n' for line in lines) + ")"


def octets(data: bytes) -> str:
    return repr(data) if len(data) <= _MOST_SPELLED_OUT else packed(data)


def dtype_of(dtype: DType) -> str:
    is_experimental = dtype.name.startswith("float8") or dtype in LATER_DTYPES
    return f'tf.as_dtype("{dtype.name}")' if is_experimental else f"tf.{dtype.name}"


def word_type(dtype: DType) -> str:
    return f"np.uint{8 * (dtype.width or 1)}"


def array(tensor: Tensor) -> str:
    """An expression for a NumPy array, or for `bytes` if the tensor is one string."""
    dtype, shape = tensor.dtype, list(tensor.shape)
    if dtype is STRING:
        strings = ", ".join(map(octets, tensor.strings))
        reshaped = f".reshape({shape})" * (len(shape) > 1)
        return f"np.array([{strings}], object){reshaped}" if shape else strings
    if len(tensor.words) > _MOST_SPELLED_OUT:
        little = f'np.frombuffer({packed(tensor.data)}, "<u{dtype.width}")'
        words = f"{little}.astype({word_type(dtype)})"
    else:
        digits = ", ".join(f"0x{word:0{2 * dtype.width}x}" for word in tensor.words.tolist())
        words = f"{word_type(dtype)}([{digits}])"
    return f"array({dtype_of(dtype)}, {shape}, {words})"


def constant(tensor: Tensor) -> str:
    if tensor.dtype is STRING and not tensor.shape:
        return array(tensor)
    return f"tf.constant({array(tensor)}, {dtype_of(tensor.dtype)})"
