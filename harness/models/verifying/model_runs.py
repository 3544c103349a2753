"""Runs a model's signatures, and keeps account of what ran and what did not."""

import functools
import itertools
from collections.abc import Iterable, Mapping
from dataclasses import replace

from harness.engine.pool import WorkerPool
from harness.models.reading.model import Model
from harness.models.reading.staged import StagedModel
from harness.models.reading.tflite_model import FLEX
from harness.models.verifying.graph_runs import GraphRun
from harness.models.verifying.output_checks import Output, Target, all_outputs, check
from harness.models.verifying.saved_functions import functions_not_run
from harness.models.verifying.signature_runs import NotCheckedError, Sample, SignatureRun, Tensors
from harness.models.verifying.signatures import Signature
from harness.models.verifying.tflite_runs import TfliteRun
from harness.reports.summary import some_of

_MOST_PRODUCTS_UNOPTIMISED = 20_000_000
_NO_FLEX = "it needs the Flex delegate, which is not built for s390x"


class ModelRuns:
    def __init__(self, model: Model, pool: WorkerPool) -> None:
        self._model = model
        self._pool = pool
        self._is_built_here = not pool.own_endpoint()
        self.found: dict[Signature, list[Output]] = {}
        self.compared: list[SignatureRun] = []
        self.ops_asked_for: set[str] = set()
        self.ops_not_run: dict[str, str] = {}
        self._functions_called: set[str] = set()

    def check(self, target: Target, given: Mapping[Signature, Tensors], seed: int) -> None:
        endpoint, reference = target.staged.client.endpoint, self._model.reference
        for staged in target.staged, reference:
            staged.add_files(self._model.assets)
        # amd64 goes first, so that no kernel is compiled for a signature that cannot run.
        samples: dict[SignatureRun, list[Sample]] = {}
        for signature, tensors in given.items():
            try:
                run = self._run_of(signature, tensors, seed)
                self.ops_asked_for.update(run.ops)
                self._functions_called.update(run.functions)
                self._refuse_for(self._lacking(endpoint.subject, run) | dict(run.barred_ops))
                samples[run] = run.samples()
            except NotCheckedError as reason:
                self.found[signature] = all_outputs(signature, None, str(reason))
        ops = _ops_of(samples)
        self._pool.builds.optimises_kernels = self._is_long(itertools.chain(*samples.values()))

        @functools.cache
        def control() -> StagedModel:
            self._pool.require(endpoint.control, ops)
            return reference.copy_in(self._pool, endpoint.control)

        unbuilt = self._pool.require(endpoint, ops) if self._is_built_here else {}
        target = replace(target, control=control if self._is_built_here else None)
        for run, each in samples.items():
            try:
                self._refuse_for({op: unbuilt[op] for op in run.ops if op in unbuilt})
                self.found[run.signature] = check(run, each, target)
                self.compared.append(run)
            except NotCheckedError as reason:
                self.found[run.signature] = all_outputs(run.signature, None, str(reason))

    def functions_not_run(self) -> tuple[list[str], list[str]]:
        """Sentences on those with an op that ran nowhere, and on the others."""
        ran, ops = self._functions_called, _ops_of(self.compared)
        meta_graphs = self._model.graph.meta_graphs if self._model.graph else ()
        by_ops: dict[tuple[str, ...], list[str]] = {}
        for path, new_ops in (f for each in meta_graphs for f in functions_not_run(each, ran, ops)):
            by_ops.setdefault((*new_ops,), []).append(path)

        def said(paths: list[str], rest: str) -> str:
            return f"saved functions that no signature calls, {rest}: {some_of(paths)}"

        alike = [said(by_ops.pop(()), "though all their ops ran")] if () in by_ops else []
        return [said(paths, f"with {', '.join(ops)}") for ops, paths in by_ops.items()], alike

    def _is_long(self, samples: Iterable[Sample]) -> bool:
        """Each weight, or each element of an input, may meet each element that passes through."""
        tensors = (t for each in samples for t in (*each.inputs.values(), *each.on_amd64.values()))
        largest = max((tensor.size for tensor in tensors), default=0)
        weights = sum(stored.size for stored in self._model.tensors)
        return largest * max(weights, largest) > _MOST_PRODUCTS_UNOPTIMISED

    def _run_of(self, signature: Signature, given: Tensors, seed: int) -> SignatureRun:
        if self._model.tflite:
            return TfliteRun(self._model, signature, given, seed)
        return GraphRun(self._model, signature, given, seed, not self._is_built_here)

    def _lacking(self, subject: str, run: SignatureRun) -> dict[str, str]:
        lacking = self._pool.subjects[subject].ops_lacking(run.ops) if self._is_built_here else {}
        return {op: _NO_FLEX if op.startswith(FLEX) else why for op, why in lacking.items()}

    def _refuse_for(self, ops: Mapping[str, str]) -> None:
        self.ops_not_run |= ops
        if ops:
            raise NotCheckedError(f"it was not run, since it needs {', '.join(sorted(ops))}")


def _ops_of(runs: Iterable[SignatureRun]) -> dict[str, set[str]]:
    ops: dict[str, set[str]] = {}
    for op, dtypes in (item for run in runs for item in run.ops.items()):
        ops.setdefault(op, set()).update(dtypes)
    return ops
