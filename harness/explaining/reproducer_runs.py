"""Runs a reproducer where the fault is and on amd64, so that a report can say what it did."""

from dataclasses import dataclass

from harness.engine.client import Client, TensorFlowError
from harness.errors import BadInputError, StandInReachedError, without_home
from harness.explaining.occurrences import Occurrence, is_python
from harness.explaining.reproducers import CPP, Reproducer
from harness.protocol.messages import Files, RunReproducer
from harness.protocol.programs import WORKERS
from harness.subjects.full import REFERENCE_ENDPOINT
from harness.values.endpoints import Endpoint


@dataclass(frozen=True)
class Ending:
    has_failed: bool
    output: str
    files: Files


@dataclass(frozen=True)
class Tried:
    reproducer: Reproducer
    at_fault: Ending | None
    """None if no subject can run it there."""
    on_amd64: Ending


def tried(occurrence: Occurrence, reproducer: Reproducer) -> Tried:
    endpoint = occurrence.endpoint
    if reproducer.name == CPP:
        at_fault, on_amd64 = (_cpp(occurrence, reproducer, e) for e in (endpoint, endpoint.control))
        return Tried(reproducer, at_fault, on_amd64)
    on_amd64 = run_on(occurrence, reproducer, REFERENCE_ENDPOINT)
    own = occurrence.prepared.pool.own_endpoint()
    python = endpoint if is_python(endpoint) else own if own and own.is_big_endian else None
    try:
        return Tried(
            reproducer, run_on(occurrence, reproducer, python) if python else None, on_amd64
        )
    except StandInReachedError:
        return Tried(reproducer, None, on_amd64)


def run_on(occurrence: Occurrence, reproducer: Reproducer, endpoint: Endpoint) -> Ending:
    files = {**reproducer.files, reproducer.name: reproducer.text.encode()}
    try:
        ran = Client(occurrence.prepared.pool, endpoint).ask(RunReproducer(files, reproducer.name))
    except TensorFlowError as error:
        return Ending(True, without_home(error.anomaly.text), {})
    return Ending(ran.status != 0, ran.output, ran.files)


def _cpp(occurrence: Occurrence, reproducer: Reproducer, endpoint: Endpoint) -> Ending:
    """It is linked into a worker, which brings the kernels, and tells of a crash or an overrun."""
    pool = occurrence.prepared.pool
    ops = pool.builds.kernels_of(occurrence.endpoint) if occurrence.prepared.cell.op else {}
    subject = pool.subjects[endpoint.subject]
    path = next(
        filter(subject.has_source_for, (f"tensorflow/core/{CPP}", f"tensorflow/lite/{CPP}"))
    )
    caller = (WORKERS / "cc/serving/reproducer.inc").read_text()
    added = {path: f"#define main ReproducerMain\n{reproducer.text}{caller}".encode()}
    patched = {**pool.subjects.apply_patches().of(endpoint.subject), **added}
    try:
        worker = subject.worker_with(endpoint.architecture, ops, patched)
    except BadInputError as error:
        return Ending(True, without_home(str(error).replace("the patch", "it", 1)), {})
    with pool.trying(endpoint, worker.program):
        return run_on(occurrence, reproducer, endpoint)
