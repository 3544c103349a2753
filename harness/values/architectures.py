"""The two CPUs, as Debian, the compiler and the kernel name them."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Architecture:
    name: str
    machine: str
    byteorder: str
    loader: str

    @property
    def triple(self) -> str:
        return f"{self.machine}-linux-gnu"


AMD64 = Architecture("amd64", "x86_64", "little", "ld-linux-x86-64.so.2")
S390X = Architecture("s390x", "s390x", "big", "ld64.so.1")
ARCHITECTURES = {architecture.name: architecture for architecture in (AMD64, S390X)}
