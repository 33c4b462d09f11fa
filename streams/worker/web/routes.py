"""The addresses that a worker answers. All of them only read."""

from collections.abc import Awaitable, Callable
from functools import partial
from importlib.resources import files

import msgspec
from aiohttp import web
from prometheus_client import CONTENT_TYPE_PLAIN_0_0_4

from streams.events.errors import Mistake
from streams.worker.metrics import exposition
from streams.worker.monitor import Monitor
from streams.worker.web.lookup import look_up
from streams.worker.web.overview import overview

HEADERS = {
    "Content-Security-Policy": (
        "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self'; "
        "base-uri 'none'; form-action 'none'; frame-ancestors 'none'; require-trusted-types-for 'script'"
    ),
    "X-Content-Type-Options": "nosniff",
    "Referrer-Policy": "no-referrer",
    "Cache-Control": "no-store",
}
TEXT, JSON = "text/plain; charset=utf-8", "application/json"
FILE_TYPES = {"html": "text/html", "css": "text/css", "js": "text/javascript", "svg": "image/svg+xml"}


def add_routes(router: web.UrlDispatcher, monitor: Monitor) -> None:
    handlers: dict[str, Callable[[Monitor, web.Request], Awaitable[web.Response]]] = {
        "/healthz": _health,
        "/readyz": _readiness,
        "/metrics": _metrics,
        "/page/overview": _overview,
        "/page/windows": _windows,
    }
    for path, handler in handlers.items():
        router.add_get(path, partial(handler, monitor))
    for name in (file.name for file in (files(__package__) / "page").iterdir()):
        router.add_get("/" if name == "index.html" else f"/page/{name}", partial(_file, name))


def _reply(body: bytes, content_type: str, status: int = 200) -> web.Response:
    return web.Response(body=body, status=status, headers=HEADERS | {"Content-Type": content_type})


def _verdict(problem: str | None) -> web.Response:
    return _reply(f"{problem or 'ok'}\n".encode(), TEXT, 503 if problem else 200)


async def _health(monitor: Monitor, _: web.Request) -> web.Response:
    return _verdict(monitor.stalled())


async def _readiness(monitor: Monitor, request: web.Request) -> web.Response:
    return _verdict(monitor.unsettled() if request.query.get("exclude") == "outages" else monitor.unready())


async def _metrics(monitor: Monitor, _: web.Request) -> web.Response:
    return _reply(exposition(monitor), CONTENT_TYPE_PLAIN_0_0_4)


async def _overview(monitor: Monitor, _: web.Request) -> web.Response:
    return _reply(msgspec.json.encode(await overview(monitor)), JSON)


async def _windows(monitor: Monitor, request: web.Request) -> web.Response:
    try:
        found = await look_up(monitor, request.query.get("step", ""), request.query.getall("key", []))
    except Mistake as mistake:
        return _reply(str(mistake).encode(), TEXT, 400)
    except TimeoutError:
        return _verdict("the worker is busy or waiting for Kafka; try again")
    return _reply(msgspec.json.encode(found), JSON)


async def _file(name: str, _: web.Request) -> web.Response:
    content = (files(__package__) / "page" / name).read_bytes()
    return _reply(content, f"{FILE_TYPES[name.rpartition('.')[2]]}; charset=utf-8")
