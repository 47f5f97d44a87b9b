"""The web view: pages rendered here, and JavaScript modules that draw slices of a result. Nothing comes from a CDN."""

from fastapi import FastAPI

from hhodmd_service.web import assets, pages, views


def install(app: FastAPI) -> None:
    for module in (pages, views, assets):
        app.include_router(module.router, include_in_schema=False)
    assets.mount(app)
