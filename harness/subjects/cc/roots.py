"""What the `cc` worker needs TensorFlow to register. All other files follow from symbols."""

from harness.cpp.sources import Sources, worker_files
from harness.errors import SetupError
from harness.subjects.cc.registrations import Registrations

# One op stands for all that its file defines.
_OP_DEFINITIONS = """
    AddV2 Bitcast Const DecodeRaw Merge NoOp PartitionedCall SaveV2 StringJoin VarHandleOp
    VariableV2 _Arg _Send
""".split()
_KERNELS = """
    Const DecodeRaw Fingerprint HostConst Identity IdentityN NoOp ParseExampleV2 ParseTensor
    PartitionedCall ReadVariableOp Restore Save SaveV2 VariableV2 _ListToArray _Send
""".split()
_PATTERNS = (
    *(rf'_KERNEL_BUILDER\([\s\\]*Name\("{op}"\)' for op in _KERNELS),
    r'BinaryOp, CPU, "AddV2", functor::add,[^;]*\bfloat\b',
    r'TF_NewKernelBuilder\("Bitcast"',
    r'SessionFactory::Register\("DIRECT_SESSION"',
    r'ExecutorFactory::Register\("DEFAULT"',
    r'REGISTER_LOCAL_DEVICE_FACTORY\("CPU"',
    r'REGISTER_MEM_ALLOCATOR\("DefaultCPUAllocator"',
    r'REGISTER_FILE_SYSTEM\("", Posix',
    r"REGISTER_OPTIMIZATION\([^;]*LowerFunctionalOpsPass",
    r"REGISTER_OPTIMIZATION\([^;]*IsolatePlacerInspectionRequiredOpsPass",
)
_XLA_CONST_KERNEL = r'REGISTER_XLA_OP\(Name\("Const"\)'
_OUR_XLA_OPERATIONS = "worker/xla.cc"
# In the trees that have it, nothing else heeds TF_CPP_MIN_LOG_LEVEL.
_LOG_LEVEL_READER = "/platform/logging_initializer.cc"


def has_xla(sources: Sources) -> bool:
    """Debian's later sources of Chromium keep little of XLA but its platform code."""
    return any(map(sources.included_by, ("xla/literal.h", "tensorflow/compiler/xla/literal.h")))


def worker_roots(sources: Sources) -> list[str]:
    registrations, own = (
        Registrations(sources),
        {*worker_files("*.cc"), *worker_files("serving/*.cc")},
    )
    found = {pattern: registrations.matching(pattern) for pattern in _PATTERNS}
    for op in _OP_DEFINITIONS:
        found[f"the op {op}"] = [file] if (file := registrations.definitions.get(op)) else []
    if has_xla(sources):
        found[_XLA_CONST_KERNEL] = registrations.matching(_XLA_CONST_KERNEL)
    else:
        own.remove(_OUR_XLA_OPERATIONS)
    if absent := [wanted for wanted, files in found.items() if not files]:
        raise SetupError(f"no file of this tree registers {'; '.join(absent)}")
    logging = (name for name in sources.compilable if name.endswith(_LOG_LEVEL_READER))
    return sorted(own.union(logging, *found.values()))
