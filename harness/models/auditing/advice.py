"""The words of an answer: where it holds, and what to do about each kind of risk."""

from collections.abc import Sequence

from harness.models.answers import Answer, listing
from harness.models.auditing.loaders import Loader, in_words
from harness.models.auditing.op_risks import OpRisk
from harness.models.reading import warm_up
from harness.models.reading.model import Model
from harness.models.reading.stored import Listed
from harness.models.repairing.op_rewrites import can_rewrite
from harness.reports.summary import counted, some_of

STOCK_BUILD = "stock TensorFlow"
SEE_THE_GAPS = "see what is under Not checked"


def setting(build: str, cpu: str, ways: Sequence[Loader], but_not: Sequence[Loader] = ()) -> str:
    caution = f" (but not by {in_words(but_not)})" if but_not else ""
    return f"with {build} on {cpu}, loaded by {in_words(ways)}{caution}"


def things(tensors: int, ops: int, outputs: int = 0) -> str:
    counts = {"tensor": tensors, "op": ops, "output": outputs}
    return listing([counted(count, noun) for noun, count in counts.items() if count])


def remedy(model: Model, tensors: Sequence[Listed], ops: Sequence[OpRisk]) -> str:
    """For these, which are at risk. Empty if there are none."""
    steps = []
    rewritable = [op for op in ops if model.graph and can_rewrite(op)]
    if rewritable or any(tensor.kind in ("const", warm_up.KIND) for tensor in tensors):
        steps.append("run `tf-crossarch repair` and verify its copy")
    if others := sorted({op.op for op in ops if op not in rewritable}):
        steps.append(f"replace {some_of(others)} in the model")
    if dtypes := sorted({tensor.dtype for tensor in tensors if tensor.kind == "variable"}):
        steps.append(f"save it without variables of {listing(dtypes)}")
    if any(tensor.kind == "buffer" for tensor in tensors):
        steps.append("load it another way or convert it without those tensors")
    return listing(steps) if steps else ""


def on_ibm(answer: Answer | None, said_by: str = "") -> str:
    """`answer` is None if it is the same there."""
    return (
        f" (on IBM's build{said_by} the answer is {answer}: see `audit --build ibm`)"
        if answer
        else ""
    )
