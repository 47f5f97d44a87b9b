import shutil
import socket
import subprocess
from contextlib import closing

from hhodmd_store.bell import Bell
from tests.server.running import eventually
from tests.support import require


def reachable(url):
    with closing(Bell(url)) as bell:
        return bell.reachable()


def test_a_broker_behind_tls_must_have_a_trusted_certificate(tmp_path):
    openssl, redis = (require(shutil.which(name), name) for name in ("openssl", "redis-server"))
    request = "req -x509 -newkey rsa:2048 -nodes -keyout key -out cert -subj /CN=t -addext subjectAltName=IP:127.0.0.1"
    subprocess.run([openssl, *request.split()], cwd=tmp_path, check=True, capture_output=True)
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    options = (
        f"--bind 127.0.0.1 --port 0 --tls-port {port} --tls-cert-file cert --tls-key-file key --tls-auth-clients no"
    )
    with subprocess.Popen([redis, *options.split()], cwd=tmp_path, stdout=subprocess.DEVNULL) as broker:
        try:
            eventually(lambda: reachable(f"rediss://127.0.0.1:{port}/0?ssl_ca_certs={tmp_path / 'cert'}"), 15)
            assert not reachable(f"rediss://127.0.0.1:{port}/0")
        finally:
            broker.kill()
