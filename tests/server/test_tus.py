import hashlib
import socket

import httpx
import pytest
from tusclient.client import TusClient

from tests.server.conftest import QUICK, refused
from tests.server.running import eventually, npy
from tests.support import wave

TUS = {"Tus-Resumable": "1.0.0"}
PIECE = TUS | {"Content-Type": "application/offset+octet-stream"}
BODY = npy(wave())


def create(user, length):
    return user.post("/v1/uploads", headers=TUS | {"Upload-Length": str(length)}).headers["location"]


def patch(user, url, offset, content):
    return user.patch(url, content=content, headers=PIECE | {"Upload-Offset": str(offset)})


def offset(user, url):
    return int(user.head(url, headers=TUS).headers["upload-offset"])


def import_upload(user, url, **description):
    return user.post("/v1/datasets/import", json={"upload": url.rpartition("/")[2], "description": description})


def test_tuspy_uploads_and_resumes(server, tmp_path):
    (file := tmp_path / "wave.npy").write_bytes(BODY)
    tus = TusClient(f"{server.url}/v1/uploads", headers={"Authorization": f"Bearer {server.key}"})
    first = tus.uploader(str(file), chunk_size=10_000, metadata={"filename": "wävé.npy"})
    first.upload(stop_at=20_000)
    assert "20000" in refused(import_upload(server.http, first.url, dt=1e-3), 409)
    second = tus.uploader(str(file), url=first.url, chunk_size=10_000)
    assert second.offset == 20_000
    second.upload()

    refused(import_upload(server.http, first.url), 422, "dt")
    dataset = import_upload(server.http, first.url, times=[step / 1000 for step in range(200)]).json()
    assert (dataset["filename"], dataset["sha256"]) == ("wävé.npy", hashlib.sha256(BODY).hexdigest())
    assert server.http.head(first.url, headers=TUS).status_code == 404
    assert server.run(dataset["id"], **QUICK)["status"] == "succeeded"


def test_what_came_before_a_break_is_kept_and_one_request_writes_at_a_time(server):
    url, address = create(server.http, len(BODY)), httpx.URL(server.url)
    headers = PIECE | {"Authorization": f"Bearer {server.key}", "Upload-Offset": 0, "Content-Length": len(BODY)}
    with socket.create_connection((address.host, address.port)) as connection:
        lines = "".join(f"{name}: {value}\r\n" for name, value in headers.items())
        connection.sendall(f"PATCH {url} HTTP/1.1\r\nHost: x\r\nExpect: 100-continue\r\n{lines}\r\n".encode())
        assert b" 100 " in connection.recv(100)
        connection.sendall(BODY[:5000])
        refused(patch(server.http, url, 0, BODY), 423)
    eventually(lambda: patch(server.http, url, 5000, BODY[5000:]).status_code == 204)
    assert import_upload(server.http, url, dt=1).json()["sha256"] == hashlib.sha256(BODY).hexdigest()


def test_creation_with_upload_and_a_repeated_import(server):
    created = server.http.post("/v1/uploads", content=BODY, headers=PIECE | {"Upload-Length": str(len(BODY))})
    assert (created.status_code, created.headers["upload-offset"]) == (201, str(len(BODY)))
    request = {"json": {"upload": created.json()["id"], "description": {"dt": 1}}, "headers": {"Idempotency-Key": "i"}}
    first, again = (server.http.post("/v1/datasets/import", **request).json() for _ in range(2))
    assert first == again
    assert first["sha256"] == hashlib.sha256(BODY).hexdigest()


def test_a_refused_creation_leaves_no_upload(server):
    user = server.user("overlong")
    refused(user.post("/v1/uploads", content=b"xyz", headers=PIECE | {"Upload-Length": "2"}), 413)
    assert user.get("/v1/uploads").json()["items"] == []


def test_a_piece_for_an_upload_deleted_meanwhile_is_not_acknowledged(server):
    url = create(server.http, 2**23)

    def body():
        yield bytes(2**22)
        eventually(lambda: offset(server.http, url))
        server.http.delete(url, headers=TUS).raise_for_status()
        yield bytes(2**22)

    refused(patch(server.http, url, 0, body()), 404)


def test_the_protocols_refusals(server):
    url = create(server.http, 10)
    assert "creation" in server.client().options("/v1/uploads").headers["tus-extension"]
    old = server.http.patch(url, headers={"Tus-Resumable": "0.2.2", "Upload-Offset": "0"})
    assert (old.status_code, old.headers["tus-version"]) == (412, "1.0.0")
    refused(server.http.patch(url, content=b"x", headers=TUS | {"Upload-Offset": "0"}), 415)
    refused(patch(server.http, url, 3, b"x"), 409)
    refused(patch(server.http, url, 0, b"x" * 11), 413)
    refused(patch(server.http, url, 0, iter([b"x" * 11])), 413)
    assert offset(server.http, url) == 0

    overridden = PIECE | {"Upload-Offset": "0", "X-HTTP-Method-Override": "PATCH"}
    assert "upload-expires" in server.http.post(url, content=b"xyz", headers=overridden).headers
    assert offset(server.http, url) == 3
    assert server.http.delete(url, headers=TUS).status_code == 204
    refused(patch(server.http, url, 3, b"x"), 404)


@pytest.mark.parametrize("metadata", ["filename ???", "filename /w==", "filename AA=="])
def test_a_bad_filename_is_refused(server, metadata):
    response = server.http.post("/v1/uploads", headers=TUS | {"Upload-Length": "1", "Upload-Metadata": metadata})
    refused(response, 422, "Upload-Metadata")


def test_an_imported_upload_takes_no_space_once_its_dataset_is_deleted(server):
    body = npy(wave())
    headers = {"Tus-Resumable": "1.0.0", "Content-Type": "application/offset+octet-stream"}
    upload = server.http.post("/v1/uploads", content=body, headers=headers | {"Upload-Length": str(len(body))}).json()
    dataset = server.http.post("/v1/datasets/import", json={"upload": upload["id"], "description": {"dt": 1}}).json()
    file = server.store.files.upload(upload["id"])
    assert file.samefile(server.store.files.dataset(dataset["id"]) / "source")
    server.http.delete(f"/v1/datasets/{dataset['id']}").raise_for_status()
    assert not file.exists()
