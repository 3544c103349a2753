"""Builds each endpoint's worker: with the run's patches, probes and kernels."""

from collections.abc import Callable, Mapping

from harness.protocol.programs import KernelWorker, Ops, Program
from harness.subjects.selection import Subjects
from harness.values.architectures import S390X
from harness.values.endpoints import Endpoint


class Builds:
    def __init__(self, subjects: Subjects) -> None:
        self._subjects = subjects
        self.planned_kernels: Callable[[Endpoint], Ops] = lambda _endpoint: {}
        """What a run's cells will ask of an endpoint, so that its kernels are built in one step."""
        self.optimises_kernels = False
        """For a large model: s390x's busiest kernels then take minutes more to compile."""
        self._with_kernels: dict[Endpoint, tuple[Ops, KernelWorker]] = {}

    def program(self, name: str) -> Program:
        """With the kernels that it has been given so far."""
        if (endpoint := Endpoint(name)) in self._with_kernels:
            return self._with_kernels[endpoint][1].program
        subject = self._subjects[endpoint.subject]
        return subject.program(endpoint.architecture, self.changed_files(endpoint))

    def kernels_of(self, endpoint: Endpoint) -> Ops:
        return self._with_kernels[endpoint][0] if endpoint in self._with_kernels else {}

    def has_kernels(self, endpoint: Endpoint, ops: Ops) -> bool:
        built = self.kernels_of(endpoint)
        return all(op in built and {*ops[op]} <= {*built[op]} for op in ops)

    def add_kernels(self, endpoint: Endpoint, ops: Ops) -> None:
        """With all that are planned for it."""
        sources = self.kernels_of(endpoint), ops, self.planned_kernels(endpoint)
        # A control is asked only about the ops that differ, but for the same dtypes.
        dtypes = *sources, self.planned_kernels(Endpoint.of(endpoint.subject, S390X))
        wanted = {op: {d for each in dtypes for d in each.get(op, ())} for s in sources for op in s}
        subject, changed = self._subjects[endpoint.subject], self.changed_files(endpoint)
        is_optimised = self.optimises_kernels and endpoint.is_big_endian
        worker = subject.worker_with(endpoint.architecture, wanted, changed, is_optimised)
        self._with_kernels[endpoint] = wanted, worker

    def unbuilt(self, endpoint: Endpoint) -> Mapping[str, str]:
        """The kernels that it was to have and cannot, each with the reason."""
        return self._with_kernels[endpoint][1].unbuilt if endpoint in self._with_kernels else {}

    def changed_files(self, endpoint: Endpoint) -> Mapping[str, bytes]:
        """Those that are built afresh: because a patch changes them, or to put probes in."""
        watched = self._subjects[endpoint.subject].watched_files if endpoint.is_big_endian else ()
        probed = {file.path: file.source for file in watched if file.probes}
        return probed or self._subjects.apply_patches().of(endpoint.subject)
