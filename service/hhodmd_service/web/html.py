"""Rendering a page, and an error as a page."""

from collections.abc import Callable, Coroutine
from typing import Any

from fastapi import Request, Response
from fastapi.responses import HTMLResponse
from fastapi.routing import APIRoute
from jinja2 import PackageLoader

from hhodmd_engine.exports.markup import environment
from hhodmd_engine.schema.errors import HhodmdError
from hhodmd_service.auth import own_page
from hhodmd_store.labels import spelled
from hhodmd_store.problems import Problem, explain
from hhodmd_store.search import SHORT_ID

TEMPLATES = environment(PackageLoader(__package__))
TEMPLATES.filters["short_id"] = lambda id: id[-SHORT_ID:]
TEMPLATES.globals["spelled"] = spelled

_HEADERS = {
    "Content-Security-Policy": (
        "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self' data: blob:; connect-src 'self'; "
        "form-action 'self'; base-uri 'none'; frame-ancestors 'none'"
    ),
    "Referrer-Policy": "same-origin",
    "Cache-Control": "no-store",
}


def page(request: Request, template: str, status: int = 200, **context: Any) -> HTMLResponse:
    user = getattr(request.state.caller, "name", None)
    text = TEMPLATES.get_template(template).render(user=user, **context)
    return HTMLResponse(text.encode(errors="replace"), status, _HEADERS)


def is_from_a_browser(request: Request) -> bool:
    """Tell whether a person opened this address. Some programs accept text/html by default, so the API needs more."""
    accepted = request.headers.get("accept", "")
    is_api = request.scope["path"].startswith("/v1/")
    return request.method == "GET" and ("application/xhtml+xml" if is_api else "text/html") in accepted


def problem_page(request: Request, problem: Problem) -> HTMLResponse:
    # Reloading an expired sign-in link would fail again, so its form leads on to where the link pointed.
    next_page = own_page(request.query_params.get("next", "/")) if request.scope["path"] == "/signin" else ""
    template = "signin.html" if problem.kind == "unauthorized" else "problem.html"
    return page(
        request, template, problem.status, problem=problem, next_page=next_page, has_route="route" in request.scope
    )


class PageRoute(APIRoute):
    """This route asks a stranger to sign in at the address that they came for, and shows other refusals as pages."""

    def get_route_handler(self) -> Callable[[Request], Coroutine[Any, Any, Response]]:
        answer = super().get_route_handler()

        async def answer_with_a_page(request: Request) -> Response:
            try:
                return await answer(request)
            except HhodmdError as error:
                if (problem := explain(error)) is None:
                    raise
                return problem_page(request, problem)

        return answer_with_a_page
