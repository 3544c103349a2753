"""TLS in front of a Docker engine's socket, as `dockerd --tlsverify` offers it."""

import asyncio
import contextlib
import shutil
import ssl
import subprocess
import threading


@contextlib.contextmanager
def tls_front(engine_socket, folder):
    """Gives the settings that lead a client through it."""
    certificate, key = folder / "cert.pem", folder / "key.pem"
    request = "openssl req -x509 -newkey rsa:2048 -noenc -subj /CN=test -addext".split()
    files = ["-out", certificate, "-keyout", key]
    subprocess.run([*request, "subjectAltName=IP:127.0.0.1", *files], check=True)
    shutil.copy(certificate, folder / "ca.pem")
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain(certificate, key)

    async def copy(reader, writer):
        with contextlib.suppress(OSError), contextlib.closing(writer):
            while data := await reader.read(1 << 16):
                writer.write(data)
                await writer.drain()

    async def relay(from_client, to_client):
        from_engine, to_engine = await asyncio.open_unix_connection(engine_socket)
        await asyncio.gather(copy(from_client, to_engine), copy(from_engine, to_client))

    with asyncio.Runner(loop_factory=asyncio.new_event_loop) as runner:
        server = runner.run(asyncio.start_server(relay, "127.0.0.1", 0, ssl=context))
        loop = runner.get_loop()
        thread = threading.Thread(target=loop.run_forever)
        thread.start()
        try:
            yield {
                "DOCKER_HOST": f"tcp://127.0.0.1:{server.sockets[0].getsockname()[1]}",
                "DOCKER_TLS_VERIFY": "1",
                "DOCKER_CERT_PATH": str(folder),
            }
        finally:
            loop.call_soon_threadsafe(loop.stop)
            thread.join()
            server.close()
