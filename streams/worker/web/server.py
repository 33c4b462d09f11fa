"""Faust's web server, on a socket that is already open, and without Faust's own pages."""

import logging
import socket
from typing import Any
from urllib.parse import urlsplit

from aiohttp import web
from aiohttp.http import HttpProcessingError
from aiohttp.typedefs import Handler
from faust.web.drivers import aiohttp as driver

from streams.worker.web.address import is_loopback

# Faust's services log each start under the module that subclasses them; aiohttp logs a traceback for a bad request.
logging.getLogger(__name__).setLevel(logging.ERROR)
logging.getLogger("aiohttp.server").addFilter(lambda record: not _is_bad_request(record))


class Server(driver.Web):
    listener: socket.socket

    def serve_on(self, listener: socket.socket) -> None:
        self.listener = listener
        if is_loopback(listener.getsockname()[0]):
            self.web_app.middlewares.append(_refuse_foreign_hosts)

    def _enabled_blueprints(self) -> list[Any]:
        return []

    def _create_site(self) -> web.BaseSite:
        return web.SockSite(self._runner, self.listener)


@web.middleware
async def _refuse_foreign_hosts(request: web.Request, handler: Handler) -> web.StreamResponse:
    """A page from elsewhere could point its own name at loopback, and then read events through the user's browser."""
    try:
        host = urlsplit(f"//{request.headers.get('Host', 'localhost')}").hostname or ""
    except ValueError:
        host = ""
    if not is_loopback(host):
        return web.Response(status=403, text="this worker listens on loopback, and answers only to localhost\n")
    return await handler(request)


def _is_bad_request(record: logging.LogRecord) -> bool:
    return bool(record.exc_info) and isinstance(record.exc_info[1], HttpProcessingError)  # type: ignore[index]
