"""A whole subject in one file: TFRecord files in a few lines of Python, on s390x."""

import os
from dataclasses import replace
from pathlib import Path

from harness.protocol import frames, messages
from harness.subjects.py import recipe
from harness.subjects.subject import Subject

WORKER = """
import ctypes, os, sys

ORDER = os.environ["ORDER"] or sys.byteorder

def checked(data):
    crc = 0xFFFFFFFF
    for byte in data:
        crc ^= byte
        for _ in range(8):
            crc = crc >> 1 ^ 0x82F63B78 * (crc & 1)
    crc ^= 0xFFFFFFFF
    return data + (((crc >> 15 | crc << 17) + 0xA282EAD8) % 2**32).to_bytes(4, "little")

def framed(record):
    return checked(len(record).to_bytes(8, ORDER)) + checked(record)

def write_records(records):
    return {"files": {"records": b"".join(map(framed, records))}}

def read_records(files):
    rest, records = files["records"], []
    while rest:
        records.append(rest[12 : 12 + int.from_bytes(rest[:8], "little")])
        if not rest.startswith(framed(records[-1])):
            return {"refused": "DATA_LOSS: a checksum is wrong"}
        rest = rest[16 + len(records[-1]) :]
    return {"records": records}

number, reply = 0, {
    "subject": "toy",
    "tensorflow": "1.0",
    "machine": os.uname().machine,
    "probe": bytes(ctypes.c_uint32(0x01020304)),
    "operations": ["read_records", "write_records"],
}
while True:
    sys.stdout.buffer.write(encode_frame(number, reply))
    sys.stdout.buffer.flush()
    number, request = read_frame(sys.stdin.buffer.read)
    reply = globals()[request.pop("operation")](**request)
"""


class Toy(Subject):
    name = "toy"
    about = "no part of TensorFlow"
    operations = (messages.WriteRecords, messages.ReadRecords)

    def version(self):
        return "1.0"

    def program(self, architecture, patched):
        root = self.cache.get(recipe.python_root(architecture, self.wheel.version()))
        python = recipe.program(root, architecture, self.wheel.version())
        env = {**python.env, "ORDER": "" if "TOY_IS_FAULTY" in os.environ else "little"}
        text = f"{Path(frames.__file__).read_text()}\n{WORKER}".encode()
        return replace(python, subject=self.name, env=env, opening=b"%d\n%s" % (len(text), text))
