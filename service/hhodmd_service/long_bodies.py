"""For routes whose JSON may list a million weights. FastAPI would hold its text three times while it is parsed."""

import json
from collections.abc import Callable, Coroutine
from typing import Any

from fastapi import Request, Response
from fastapi.routing import APIRoute
from pydantic_core import from_json


class _ParsedOnce(Request):
    async def body(self) -> bytes:
        """FastAPI keeps this to the request's end, but only asks whether it is empty."""
        self._received = bytearray()
        async for chunk in self.stream():
            self._received += chunk
        return bytes(self._received[:80])

    async def json(self) -> Any:
        received, self._received = self._received, bytearray()
        try:
            return from_json(received)  # it needs no decoded copy, and holds up other requests for less long
        except ValueError:
            return json.loads(received)  # FastAPI explains this one's errors


class LongBodyRoute(APIRoute):
    def get_route_handler(self) -> Callable[[Request], Coroutine[Any, Any, Response]]:
        answer = super().get_route_handler()

        async def answer_sparingly(request: Request) -> Response:
            return await answer(_ParsedOnce(request.scope, request.receive))

        return answer_sparingly
