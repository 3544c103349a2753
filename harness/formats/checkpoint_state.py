"""The text file named `checkpoint`, which says which checkpoint of a folder is the latest."""

import os

from google.protobuf import descriptor_pb2, message_factory, text_format

from harness.formats.schema import MalformedError

_Field = descriptor_pb2.FieldDescriptorProto
# The one field of CheckpointState that we read. A model is located before any wheel is fetched.
_PATH = _Field(name="model_checkpoint_path", number=1, type=_Field.TYPE_BYTES)
_STATE = descriptor_pb2.DescriptorProto(name="State", field=[_PATH])
_FILE = descriptor_pb2.FileDescriptorProto(name="state.proto", message_type=[_STATE])


def latest_checkpoint_in(data: bytes) -> str:
    state = message_factory.GetMessages([_FILE])["State"]()
    try:
        # Merge lets a field come twice, as TensorFlow's own reader of this file does.
        text_format.Merge(data.decode("utf-8-sig"), state, allow_unknown_field=True)
    except (text_format.ParseError, UnicodeDecodeError, RecursionError) as error:
        raise MalformedError(str(error)[:200]) from error
    return os.fsdecode(getattr(state, _PATH.name))
