import json
import queue
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest
from standardwebhooks.webhooks import Webhook, WebhookVerificationError

from hhodmd_store.problems import Refusal
from hhodmd_store.webhooks import require_allowed
from tests.server.conftest import QUICK, SLOW, noise, refused
from tests.server.running import eventually, start_server
from tests.support import wave


class Receiver(BaseHTTPRequestHandler):
    def do_POST(self):
        body = self.rfile.read(int(self.headers.get("content-length", 0)))
        self.send_response(self.server.status)
        self.send_header("Location", "/elsewhere")
        self.end_headers()
        self.server.received.put((self.path, dict(self.headers), body))

    def log_message(self, *_):
        pass


@pytest.fixture
def receiver():
    with ThreadingHTTPServer(("127.0.0.1", 0), Receiver) as receiver:
        receiver.status, receiver.received, receiver.host = 204, queue.Queue(), f"127.0.0.1:{receiver.server_port}"
        threading.Thread(target=receiver.serve_forever, args=(0.02,)).start()
        yield receiver
        receiver.shutdown()


def test_none_is_sent_by_default(server, dataset, receiver):
    response = server.http.post("/v1/jobs", json={"dataset": dataset, "webhook": f"http://{receiver.host}/"})
    assert "HHODMD_WEBHOOK_HOSTS" in refused(response, 403, "webhook")


def test_a_signed_webhook_is_retried_across_a_restart_and_follows_no_redirect(tmp_path, receiver):
    settings = {"webhook_hosts": receiver.host, "webhook_retry_seconds": 0.2}
    receiver.status = 307
    with start_server(tmp_path, **settings) as server:
        secret, others = (user.get("/v1/me").json()["webhook_secret"] for user in (server.http, server.user("bob")))
        job = server.http.submit(server.upload(wave())["id"], spec=QUICK, webhook=f"http://{receiver.host}/hook")["id"]
        tries = [receiver.received.get(timeout=60) for _ in range(2)]
        assert server.http.job(job)["webhook_status"] == "pending"
    receiver.status = 204
    with start_server(tmp_path, **settings) as server:
        eventually(lambda: server.http.job(job)["webhook_status"] == "delivered", 120)  # a try cut short waits 40 s
        tries += [receiver.received.get(timeout=60)]

        receiver.status = 410
        slow = server.http.submit(server.upload(noise())["id"], spec=SLOW, webhook=f"http://{receiver.host}/")["id"]
        server.http.post(f"/v1/jobs/{slow}/cancel")
        eventually(lambda: server.http.job(slow)["webhook_status"] == "abandoned")
        eventually(lambda: json.loads(receiver.received.get(timeout=60)[2])["type"] == "job.cancelled")

    assert {(path, headers["webhook-id"]) for path, headers, _ in tries} == {("/hook", f"msg_{job}")}
    for _, headers, body in tries:
        event = Webhook(secret).verify(body, headers)
        assert (event["type"], event["data"]["id"]) == ("job.succeeded", job)
        with pytest.raises(WebhookVerificationError):
            Webhook(others).verify(body, headers)


@pytest.mark.parametrize(
    "url", ["https://CI.example/a", "http://ci.example:8080", "https://lab.example", "http://[::1]:9"]
)
def test_listed_hosts_are_allowed(url):
    assert require_allowed(url, ["ci.example", "Lab.example:443", "[::1]:9"]) is None


@pytest.mark.parametrize(
    "url",
    [
        "http://lab.example",
        "https://ci.example.other.example",
        "https://ci.example@other.example",
        "https://other.example/ci.example",
        "ftp://ci.example",
        "http://ci.example:99999",
        "ci.example",
        "http://[",
        "http://xn--/",
    ],
)
def test_look_alikes_are_refused(url):
    with pytest.raises(Refusal):
        require_allowed(url, ["ci.example", "lab.example:443"])
