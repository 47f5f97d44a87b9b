"""Uvicorn's HTTP, which by itself buffers a request's head without limit and refuses one in plain text."""

from uvicorn.protocols.http.httptools_impl import HttpToolsProtocol

from hhodmd_service.errors import MEDIA_TYPE
from hhodmd_store.problems import problem

_MAX_HEAD_BYTES = 2**20
_UNREADABLE = problem(
    "bad-request",
    "The request is not valid HTTP, or its URL is longer than 64 kB, or its headers than 1 MB. Escape spaces in the "
    "URL, and send long names, times or weights as JSON to POST /v1/datasets/import.",
).model_dump_json()


class Protocol(HttpToolsProtocol):
    _head_bytes: int | None = None  # None outside a head

    def on_message_begin(self) -> None:
        self._head_bytes = 0
        super().on_message_begin()

    def on_headers_complete(self) -> None:
        self._head_bytes = None
        super().on_headers_complete()

    def data_received(self, data: bytes) -> None:
        super().data_received(data)
        if self._head_bytes is not None and not self.transport.is_closing():
            self._head_bytes += len(data)
            if self._head_bytes > _MAX_HEAD_BYTES:
                self.send_400_response("")

    def send_400_response(self, msg: str) -> None:
        headers = f"content-type: {MEDIA_TYPE}\r\ncontent-length: {len(_UNREADABLE)}\r\nconnection: close"
        self.transport.write(f"HTTP/1.1 400 Bad Request\r\n{headers}\r\n\r\n{_UNREADABLE}".encode())
        self.transport.close()
