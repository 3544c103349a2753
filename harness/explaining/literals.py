"""Values as Python or C++ source. Whatever a value holds, it stays a value."""

import base64
import textwrap
import zlib

import numpy as np

from harness.values.dtypes import LATER_DTYPES, STRING, DType
from harness.values.tensor import Tensor

_MOST_SPELLED_OUT = 64
_LINE = 88


def comment(text: str) -> str:
    """In C++, a backslash at its end would take in the next line."""
    return ascii(" ".join(text.splitlines())[:300])[1:-1].rstrip("\\")


def packed(data: bytes) -> str:
    lines = textwrap.wrap(base64.b64encode(zlib.compress(data, 9)).decode(), _LINE)
    return "zlib.decompress(base64.b64decode(\n" + "".join(f'    "{n}"\n' for n in lines) + "))"


def octets(data: bytes) -> str:
    return repr(data) if len(data) <= 4 * _MOST_SPELLED_OUT else packed(data)


def dtype_of(dtype: DType) -> str:
    is_experimental = dtype.name.startswith("float8") or dtype in LATER_DTYPES
    return f'tf.as_dtype("{dtype.name}")' if is_experimental else f"tf.{dtype.name}"


def array(tensor: Tensor) -> str:
    """A NumPy array: in decimal if that keeps every bit, and otherwise as bit patterns."""
    dtype, shape = tensor.dtype, list(tensor.shape)
    reshaped = f".reshape({shape})" if len(shape) != 1 else ""
    if dtype is STRING:
        return f"np.array([{', '.join(map(octets, tensor.strings))}], object){reshaped}"
    if tensor.size and (listed := _in_decimal(tensor)):
        return f"np.array({listed}, np.{'bool_' if dtype.kind == 'bool' else dtype.name})"
    if len(set(tensor.words)) == 1 and len(tensor.words) > 2:
        words = f"[{_hex(tensor)[0]}] * {len(tensor.words)}"
    elif len(tensor.words) > _MOST_SPELLED_OUT:
        words = f'np.frombuffer({packed(tensor.data)}, "<u{dtype.width}")'
    else:
        words = f"[{', '.join(_hex(tensor))}]"
    return f"np.uint{8 * dtype.width}({words}).view({dtype_of(dtype)}.as_numpy_dtype){reshaped}"


def constant(tensor: Tensor) -> str:
    if tensor.dtype is STRING and not tensor.shape:
        return octets(tensor.strings[0])
    listed = tensor.size and tensor.dtype is not STRING and _in_decimal(tensor)
    return f"tf.constant({listed or array(tensor)}, {dtype_of(tensor.dtype)})"


def cpp_type(dtype: DType) -> str:
    """A float is taken as its bits."""
    if dtype is STRING:
        return "std::string"
    return f"{'' if dtype.kind == 'signed' else 'u'}int{8 * dtype.width}_t"


def cpp_string(data: bytes) -> str:
    escaped = (chr(c) if 32 <= c < 127 and chr(c) not in '"\\?' else f"\\{c:03o}" for c in data)
    return f'std::string("{"".join(escaped)}", {len(data)})'


def cpp_values(tensor: Tensor) -> str:
    if tensor.dtype is STRING:
        values = [*map(cpp_string, tensor.strings)]
    elif tensor.dtype.kind == "float":
        values = _hex(tensor)
    else:
        values = [*map(tensor.value_at, range(tensor.size))]
    suffix = "u" if cpp_type(tensor.dtype) == "uint64_t" else ""
    return "{" + ", ".join(value + suffix for value in values) + "}"


def _hex(tensor: Tensor) -> list[str]:
    return [f"0x{word:0{2 * tensor.dtype.width}x}" for word in tensor.words.tolist()]


def _in_decimal(tensor: Tensor) -> str | None:
    name = tensor.dtype.name
    is_numpys = name in np.sctypeDict and tensor.dtype not in LATER_DTYPES
    if not is_numpys or len(tensor.words) >= _MOST_SPELLED_OUT:
        return None
    values = np.frombuffer(tensor.data, np.dtype(name).newbyteorder("<")).reshape(tensor.shape)
    # Python's spelling of a complex number loses the sign of a zero part.
    has_lost_zero = tensor.dtype.parts > 1 and not tensor.magnitudes.all()
    if has_lost_zero or not np.isfinite(values).all():
        return None
    return " ".join(np.array2string(values, separator=", ", formatter={"all": str}).split())
