"""Runs a model's signatures, and keeps account of what ran and what did not."""

import contextlib
import functools
import itertools
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import replace

from harness.engine.pool import WorkerPool
from harness.models.inputs.fitting import Batch
from harness.models.reading.model import Model
from harness.models.reading.staged import StagedModel
from harness.models.reading.tflite_model import FLEX
from harness.models.verifying.graph_runs import GraphRun
from harness.models.verifying.output_checks import Output, Target, all_outputs, check, of_both_ways
from harness.models.verifying.saved_functions import functions_not_run
from harness.models.verifying.signature_runs import NotCheckedError, Sample, SignatureRun
from harness.models.verifying.signatures import Signature, signatures_in
from harness.models.verifying.tflite_runs import TfliteRun, signatures_of
from harness.protocol.messages import XNNPACK
from harness.reports.summary import some_of
from harness.subjects.lite import Lite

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

    def check(self, target: Target, given: Mapping[Signature, Iterable[Batch]], seed: int) -> None:
        endpoint, reference = target.staged.client.endpoint, self._model.reference
        for staged in target.staged, reference:
            staged.add_files(self._model.assets)
        # amd64 goes first, so that no kernel is compiled for a model that cannot run.
        samples: dict[SignatureRun, list[Sample]] = {}
        for signature, batches in given.items():
            with self._noting(signature):
                for run in self._runs_of(signature, batches, seed):
                    self.ops_asked_for.update(run.ops)
                    self._functions_called.update(run.functions)
                    self._refuse_for(self._obstacles(endpoint.subject, run))
                    samples[run] = run.samples()
        others = (
            self._runnable(endpoint.subject, self._signatures_besides(given)) if samples else ()
        )
        ops = _ops_of([*samples, *others])
        self._pool.builds.optimises_kernels = self._is_long(itertools.chain(*samples.values()))

        @functools.cache
        def control() -> StagedModel:
            """Never with the patch, or one that is wrong on every CPU would excuse itself."""
            stock = self._pool.stock() if self._pool.settings.patches else self._pool
            stock.require(endpoint.control, ops)
            return reference.copy_in(stock, endpoint.control)

        unbuilt = self._pool.require(endpoint, ops) if self._is_built_here else {}
        target = replace(target, control=control if self._is_built_here else None)
        for run, each in samples.items():
            with self._noting(run.signature):
                self._refuse_for({op: unbuilt[op] for op in run.ops if op in unbuilt})
                self._add(run.signature, check(run, each, target))
                self.compared.append(run)

    def _add(self, signature: Signature, outputs: list[Output]) -> None:
        before = self.found.get(signature)
        self.found[signature] = [*map(of_both_ways, before, outputs)] if before else outputs

    @contextlib.contextmanager
    def _noting(self, signature: Signature) -> Iterator[None]:
        try:
            yield
        except NotCheckedError as reason:
            self._add(signature, all_outputs(signature, None, str(reason)))

    def _signatures_besides(self, chosen: Iterable[Signature]) -> list[Signature]:
        names = {signature.name for signature in chosen}
        return [each for each in every_signature(self._model) if each.name not in names]

    def _runnable(self, subject: str, signatures: Iterable[Signature]) -> Iterator[SignatureRun]:
        """One worker has the kernels of all of them, so that asking for another builds nothing."""
        for signature in signatures:
            with contextlib.suppress(NotCheckedError):
                runs = self._runs_of(signature, (), 0)
                yield from (run for run in runs if not self._obstacles(subject, run))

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
        """Each weight, or each element of a row, may meet each element that passes through."""
        sizes = (
            t.size // s.rows for s in samples for t in (*s.inputs.values(), *s.on_amd64.values())
        )
        largest, weights = max(sizes, default=0), sum(each.size for each in self._model.tensors)
        return largest * max(weights, largest) > _MOST_PRODUCTS_UNOPTIMISED

    def _runs_of(
        self, signature: Signature, given: Iterable[Batch], seed: int
    ) -> list[SignatureRun]:
        if not self._model.tflite:
            return [GraphRun(self._model, signature, given, seed, not self._is_built_here)]
        ways = (False, True) if self.has_xnnpack else (False,)
        return [TfliteRun(self._model, signature, given, seed, way) for way in ways]

    @functools.cached_property
    def has_xnnpack(self) -> bool:
        return not (self._is_built_here and self._pool.subjects[Lite.name].ops_lacking([XNNPACK]))

    def _obstacles(self, subject: str, run: SignatureRun) -> dict[str, str]:
        lacking = self._pool.subjects[subject].ops_lacking(run.ops) if self._is_built_here else {}
        reasons = {op: _NO_FLEX if op.startswith(FLEX) else why for op, why in lacking.items()}
        return reasons | dict(run.barred_ops)

    def _refuse_for(self, ops: Mapping[str, str]) -> None:
        self.ops_not_run |= ops
        if ops:
            raise NotCheckedError(f"it was not run, since it needs {', '.join(sorted(ops))}")


def every_signature(model: Model) -> list[Signature]:
    if model.tflite:
        return [*signatures_of(model.tflite)]
    return [*signatures_in(model.graph, model.op_definitions)] if model.graph else []


def _ops_of(runs: Iterable[SignatureRun]) -> dict[str, set[str]]:
    ops: dict[str, set[str]] = {}
    for op, dtypes in (item for run in runs for item in run.ops.items()):
        ops.setdefault(op, set()).update(dtypes)
    return ops
