"""What the machine must be. The compiler, QEMU and the wheel are all amd64 Linux programs."""

import platform

from harness.errors import SetupError

IN_OUR_IMAGE = "run tf-crossarch in its own image, as docs/setup.md shows"


def checked_host() -> str:
    host = f"{platform.system()} on {platform.machine()}"
    if host != "Linux on x86_64":
        raise SetupError(f"this needs Linux on x86_64, and is {host}: use one, or {IN_OUR_IMAGE}.")
    return host
