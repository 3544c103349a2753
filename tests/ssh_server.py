"""An sshd of our own on loopback, and a home folder from which to log in to it."""

import contextlib
import getpass
import os
import shutil
import signal
import socket
import subprocess
from dataclasses import dataclass
from pathlib import Path

from tests.processes import descendants

SSHD = shutil.which("sshd", path=f"{os.environ['PATH']}:/usr/sbin")


@dataclass
class Login:
    url: str
    home: Path
    key: Path
    known_hosts: Path
    server_pid: int

    def drop_links(self):
        for pid in descendants(self.server_pid):
            with contextlib.suppress(ProcessLookupError):
                os.kill(pid, signal.SIGKILL)


@contextlib.contextmanager
def running(home):
    folder = home / ".ssh"
    folder.mkdir(parents=True)
    host_key, key, known_hosts = folder / "host", folder / "id_ed25519", folder / "known_hosts"
    for file in host_key, key:
        subprocess.run(["ssh-keygen", "-qted25519", "-N", "", "-f", file], check=True)
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    (folder / "sshd_config").write_text(
        f"ListenAddress 127.0.0.1:{port}\nHostKey {host_key}\nPidFile none\nStrictModes no\n"
        f"AuthorizedKeysFile {key}.pub\nPasswordAuthentication no\n"
        f"SetEnv DOCKER_HOST={os.environ.get('DOCKER_HOST', '')}\n"
    )
    known_hosts.write_text(f"[127.0.0.1]:{port} {(folder / 'host.pub').read_text()}")
    command = [SSHD, "-D", "-e", "-f", str(folder / "sshd_config")]
    if os.geteuid() == 0 and not Path("/run/sshd").is_dir():
        # As root it wants this folder, which it gets in a mount namespace of its own.
        script = 'mount -t tmpfs -o mode=755 none /run && mkdir /run/sshd && exec "$@"'
        command = ["unshare", "--mount", "sh", "-c", script, "sh", *command]
    url = f"ssh://{getpass.getuser()}@127.0.0.1:{port}"
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as server:
        try:
            assert "listening" in server.stderr.readline()
            yield Login(url, home, key, known_hosts, server.pid)
        finally:
            server.terminate()
