"""Which kind of error a refusal is, whether C++ gave it as a status or Python as an exception."""

import re

BAD_DATA = "bad data"
NOT_FOUND = "not found"
UNIMPLEMENTED = "unimplemented"
# Python's own exceptions do not say which of these statuses they stand for.
_STATUSES_OF_BAD_DATA = ("data loss", "invalid argument", "out of range")
_BY_EXCEPTION = {
    r"(DecodeError|ParseError|UnicodeDecodeError|ValueError):": BAD_DATA,
    r"OSError: Cannot parse": BAD_DATA,
    r"FileNotFoundError:|OSError: .* does not exist": NOT_FOUND,
}
# What Python raises for a bug in the program, never as an answer to its input.
_BUGS = re.compile(r"(Name|UnboundLocal|Attribute|Import|ModuleNotFound|Syntax|Recursion)Error:")


def kind_of_refusal(text: str) -> str:
    """`text` begins with a status code or an exception's class, and a colon."""
    for pattern, kind in _BY_EXCEPTION.items():
        if re.match(pattern, text):
            return kind
    # Python has an exception for each status: InvalidArgumentError is INVALID_ARGUMENT.
    name = text.partition(":")[0].removesuffix("Error")
    return re.sub(r"(?<=[a-z])(?=[A-Z])|_", " ", name).lower()


def are_alike(*kinds: str) -> bool:
    return len(set(kinds) - set(_STATUSES_OF_BAD_DATA if BAD_DATA in kinds else ())) == 1


def is_deliberate(text: str) -> bool:
    return not _BUGS.match(text)
