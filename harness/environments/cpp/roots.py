"""What the `cc` worker needs TensorFlow to register. All other files follow from symbols."""

from harness.environments.cpp.registrations import Registrations
from harness.errors import SetupError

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
    r'REGISTER_XLA_OP\(Name\("Const"\)',
    r'SessionFactory::Register\("DIRECT_SESSION"',
    r'ExecutorFactory::Register\("DEFAULT"',
    r'REGISTER_LOCAL_DEVICE_FACTORY\("CPU"',
    r'REGISTER_MEM_ALLOCATOR\("DefaultCPUAllocator"',
    r'REGISTER_FILE_SYSTEM\("", Posix',
    r"REGISTER_OPTIMIZATION\([^;]*LowerFunctionalOpsPass",
    r"REGISTER_OPTIMIZATION\([^;]*IsolatePlacerInspectionRequiredOpsPass",
)


def runtime_roots(registrations: Registrations) -> set[str]:
    found = {pattern: registrations.matching(pattern) for pattern in _PATTERNS}
    for op in _OP_DEFINITIONS:
        found[f"the op {op}"] = [file] if (file := registrations.defining(op)) else []
    if absent := [wanted for wanted, files in found.items() if not files]:
        raise SetupError(f"no file of this tree registers {'; '.join(absent)}")
    return {file for files in found.values() for file in files}
