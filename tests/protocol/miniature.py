"""A worker with one vice, named on its command line."""

import os
import signal
import struct
import sys
import time

from harness.protocol.frames import MAGIC, encode_frame, read_frame

vice = sys.argv[1]


def send(data):
    sys.stdout.buffer.write(data)
    sys.stdout.buffer.flush()


def flood(descriptor):
    while True:
        os.write(descriptor, b"noise\n" * 10_000)


def die_of(number, last_words=""):
    print(last_words, file=sys.stderr, flush=True)
    os.kill(os.getpid(), number)


if vice == "banner":
    send(b"Welcome to the mainframe\n")
if vice == "floods_before_hello":
    flood(1)
if vice == "fails_to_start":
    sys.exit("No module named 'tensorflow'")
probe = {"lies_about_order": b"\4\3\2\1", "garbled_probe": b"\2\1\4\3"}.get(vice, b"\1\2\3\4")
hello = {"subject": "py", "tensorflow": "0", "machine": "s390x", "probe": probe, "operations": []}
send(encode_frame(0, hello))
if vice == "never_reads":
    time.sleep(600)

number, request = read_frame(sys.stdin.buffer.read)
{
    "hangs": lambda: time.sleep(600),
    "killed": lambda: die_of(signal.SIGKILL),
    "aborts": lambda: die_of(signal.SIGABRT, "Check failed"),
    "exits": lambda: sys.exit(0),
    "floods_frames": lambda: flood(1),
    "floods_log": lambda: flood(2),
    "wrong_number": lambda: send(encode_frame(number + 1, {})),
    "oversized": lambda: send(MAGIC + struct.pack(">III", number, 2**32 - 1, 2**32 - 1)),
    "cut_frame": lambda: send(encode_frame(number, request)[:-1]),
    "bad_json": lambda: send(MAGIC + struct.pack(">III", number, 1, 0) + b"{"),
    "broken": lambda: send(encode_frame(number, {"broken": "a stand-in was called"})),
}.get(vice, lambda: send(encode_frame(number, request)))()
