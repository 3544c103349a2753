"""Which subjects can take a side of a scenario: those named, or those that serve what it needs."""

from collections.abc import Callable, Sequence
from typing import TypeVar

from harness.errors import BadInputError
from harness.protocol.messages import AnyRequest
from harness.subjects.subject import SUBJECTS, subject_named
from harness.values.endpoints import Endpoint

Function = TypeVar("Function", bound=Callable[..., object])
Needs = str | Sequence[Callable[..., object]]
"""Subjects' names with spaces between, or the operations that the side will be given to."""
_REQUESTS: dict[Callable[..., object], tuple[type[AnyRequest], ...]] = {}


def asks(*requests: type[AnyRequest]) -> Callable[[Function], Function]:
    """Declare the requests that a function of `harness.operations` makes."""

    def declare(function: Function) -> Function:
        _REQUESTS[function] = requests
        return function

    return declare


def serves(endpoint: str, *operations: Callable[..., object]) -> bool:
    """Whether the endpoint can be given to all these functions of `harness.operations`."""
    return _has_all(Endpoint(endpoint).subject, operations)


def subjects_for(needs: Needs) -> list[str]:
    if isinstance(needs, str):
        names = [subject_named(name).name for name in needs.split()]
    else:
        names = [name for name in SUBJECTS if needs and _has_all(name, needs)]
    if not names:
        raise BadInputError(f"no subject serves all of [{', '.join(map(_name, needs))}]")
    return names


def routes(
    endpoints: Sequence[Endpoint], writers: Needs, readers: Needs | None
) -> list[tuple[Endpoint, Endpoint]]:
    """Each able writer and reader with s390x on a side. With no `readers`, an endpoint is both."""

    def able(needs: Needs) -> list[Endpoint]:
        subjects = subjects_for(needs)
        return [endpoint for endpoint in endpoints if endpoint.subject in subjects]

    able_readers = None if readers is None else able(readers)
    return [
        (writer, reader)
        for writer in able(writers)
        for reader in ([writer] if able_readers is None else able_readers)
        if writer.is_big_endian or reader.is_big_endian
    ]


def _has_all(subject: str, operations: Sequence[Callable[..., object]]) -> bool:
    if unknown := [each for each in operations if each not in _REQUESTS]:
        raise BadInputError(f"{_name(unknown[0])} is no function that asks an endpoint")
    served = subject_named(subject).operations
    return all(request in served for each in operations for request in _REQUESTS[each])


def _name(operation: object) -> str:
    return getattr(operation, "__name__", repr(operation))
