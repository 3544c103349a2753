"""TensorFlow's proto messages, from the wheel's descriptors, without importing TensorFlow."""

import functools
from collections.abc import Callable
from typing import Any

from google.protobuf import descriptor_pb2, descriptor_pool, message_factory, text_format
from google.protobuf.message import DecodeError

Proto = Any
_Field = descriptor_pb2.FieldDescriptorProto
# The same on the wire. Read as floats, these fields would lose signalling NaNs to Python.
_AS_BITS = {_Field.TYPE_FLOAT: _Field.TYPE_FIXED32, _Field.TYPE_DOUBLE: _Field.TYPE_FIXED64}
_HOLDERS_OF_VALUES = ("TensorProto", "LiteralProto", "FloatList")


class MalformedError(Exception):
    """What TensorFlow wrote is not in the format that it should be in."""


class Schema:
    """Messages go by their name in the `tensorflow` package, or by a full name."""

    def __init__(self, descriptor_set: Callable[[], bytes]) -> None:
        """The descriptors are fetched for the first message: some runs need no wheel."""
        self._pools = functools.cache(lambda: _plain_and_exact_pools(descriptor_set()))
        # The pools hold classes weakly, and making one takes a millisecond.
        self._classes: dict[tuple[str, bool], Any] = {}

    def new(self, kind: str, /, **fields: object) -> Proto:
        """A message whose floating-point tensor values are integers: their bits."""
        return self._class(kind, exact=True)(**fields)

    def parse(self, kind: str, data: bytes) -> Proto:
        try:
            return self._class(kind, exact=True).FromString(data)
        except DecodeError as error:
            raise MalformedError(f"not a binary {kind}: {error}") from error

    def parse_text(self, kind: str, data: bytes) -> Proto:
        plain = self._class(kind, exact=False)()
        try:
            # The pool is for the expanded `Any` messages in which a text model lists its assets.
            text_format.Parse(data, plain, descriptor_pool=self._pools()[0])
        except (text_format.ParseError, UnicodeDecodeError) as error:
            raise MalformedError(str(error)[:200]) from error
        except RecursionError as error:
            raise MalformedError("its messages nest more than 100 deep") from error
        return self.parse(kind, plain.SerializeToString())

    def to_text(self, message: Proto) -> bytes:
        plain = self._class(message.DESCRIPTOR.full_name, exact=False)
        return text_format.MessageToBytes(plain.FromString(message.SerializeToString()))

    def _class(self, kind: str, exact: bool) -> Any:
        if (kind, exact) not in self._classes:
            pool = self._pools()[exact]
            descriptor = pool.FindMessageTypeByName(kind if "." in kind else f"tensorflow.{kind}")
            self._classes[kind, exact] = message_factory.GetMessageClass(descriptor)
        return self._classes[kind, exact]


def _plain_and_exact_pools(descriptor_set: bytes) -> tuple[Any, Any]:
    plain, exact = descriptor_pool.DescriptorPool(), descriptor_pool.DescriptorPool()
    for file in descriptor_pb2.FileDescriptorSet.FromString(descriptor_set).file:
        plain.AddSerializedFile(file.SerializeToString())
        for message in file.message_type:
            for field in message.field if message.name in _HOLDERS_OF_VALUES else ():
                field.type = _AS_BITS.get(field.type, field.type)
        exact.AddSerializedFile(file.SerializeToString())
    return plain, exact
