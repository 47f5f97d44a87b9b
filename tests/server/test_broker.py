import subprocess
from contextlib import ExitStack, closing

from hhodmd_store.broker import Broker
from tests.ops.processes import Process, program, reserve_port, until


def reachable(url):
    with closing(Broker(url)) as broker:
        return broker.reachable()


def test_a_broker_behind_tls_must_have_a_trusted_certificate(tmp_path):
    openssl, redis = program("openssl"), program("redis-server")
    request = "req -x509 -newkey rsa:2048 -nodes -keyout key -out cert -subj /CN=t -addext subjectAltName=IP:127.0.0.1"
    subprocess.run([openssl, *request.split()], cwd=tmp_path, check=True, capture_output=True)
    options = "--bind 127.0.0.1 --port 0 --tls-cert-file cert --tls-key-file key --tls-auth-clients no"
    with ExitStack() as cleanup:
        port = reserve_port(cleanup)
        Process(cleanup, tmp_path / "redis.log", [redis, *options.split(), "--tls-port", port], cwd=tmp_path).start()
        until(lambda: reachable(f"rediss://127.0.0.1:{port}/0?ssl_ca_certs={tmp_path / 'cert'}"))
        assert not reachable(f"rediss://127.0.0.1:{port}/0")
