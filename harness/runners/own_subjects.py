"""The user's own TensorFlow: `docker://IMAGE`, `ssh://HOST` or `exec:COMMAND`."""

import os
import shlex
import shutil
from collections.abc import Callable
from urllib.parse import urlsplit

from harness.errors import BadInputError, SetupError
from harness.protocol.channel import Channel
from harness.protocol.programs import READ_WORKER
from harness.runners.process import ProcessChannel

SSH_SETTING = "TF_CROSSARCH_SSH"
_FORMS = "docker://IMAGE, ssh://[USER@]HOST[:PORT][/PATH/TO/PYTHON] or exec:PYTHON_COMMAND"


def starter_for(url: str) -> Callable[[], Channel]:
    """Checks the URL now; what it returns starts a Python there that waits for the worker."""
    scheme, _, rest = url.partition(":")
    try:
        if scheme == "docker" and rest.startswith("//") and rest[2:]:
            return lambda: _in_image(rest[2:])
        if scheme == "ssh" and urlsplit(url).hostname:
            return _by_command(_ssh_command(url))
        if scheme == "exec" and rest.strip():
            return _by_command([*shlex.split(rest), "-c", READ_WORKER])
    except ValueError as error:
        raise BadInputError(f"cannot use the subject {url!r}: {error}") from error
    raise BadInputError(f"cannot use the subject {url!r}: give {_FORMS}")


def _by_command(command: list[str]) -> Callable[[], Channel]:
    if shutil.which(command[0]) is None:
        raise BadInputError(f"the subject needs `{command[0]}`, which is no program here")
    return lambda: ProcessChannel(command, os.environ)


def _ssh_command(url: str) -> list[str]:
    parts = urlsplit(url)
    options = ["-T", "-oBatchMode=yes", "-oConnectTimeout=30"]
    options += [f"-p{parts.port}"] if parts.port else []
    options += [f"-l{parts.username}"] if parts.username else []
    python = parts.path if parts.path.strip("/") else "python3"
    remote = shlex.join([python, "-c", READ_WORKER])
    ssh = shlex.split(os.environ.get(SSH_SETTING, "ssh"))
    return [*ssh, *options, "--", str(parts.hostname), remote]


def _in_image(image: str) -> Channel:
    from docker.errors import NotFound

    from harness.runners.containers import ContainerChannel, connect, engine_errors

    api = connect()
    with engine_errors(f"look for the image {image}"):
        try:
            api.inspect_image(image)  # Unlike a listing, it reads tags and ids as `run` does.
        except NotFound:
            remedy = f"Run `docker pull {image}` first."
            raise SetupError(f"the engine has no image {image}. {remedy}") from None
    return ContainerChannel(api, image, ["-c", READ_WORKER], {}, entrypoint=["python3"])
