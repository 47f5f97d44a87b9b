import asyncio
import errno

import pytest
from fastapi import Request

from hhodmd_service.receiving import receive


def test_a_fault_that_only_an_early_sync_sees_fails_the_upload(tmp_path, monkeypatch):
    faults = [OSError(errno.EIO, "lost write")]

    def fsync(_):
        if faults:
            raise faults.pop()

    monkeypatch.setattr("hhodmd_service.receiving._SYNC_BYTES", 1)
    monkeypatch.setattr("os.fsync", fsync)
    more = iter([True, True, True, False])

    async def message():
        await asyncio.sleep(0.01)
        return {"type": "http.request", "body": bytes(2**21), "more_body": next(more)}

    request = Request({"type": "http", "headers": []}, message)
    with (tmp_path / "body").open("wb", buffering=0) as file, pytest.raises(OSError, match="lost write"):
        asyncio.run(receive(request, file, lambda _: None, lambda _: None))
