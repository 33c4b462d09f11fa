"""One set of servers for a whole test run. Its main process starts each when a pytest-xdist worker first asks."""

import threading
from contextlib import ExitStack
from socketserver import ThreadingMixIn
from xmlrpc.client import ServerProxy
from xmlrpc.server import SimpleXMLRPCServer

from tests.services import Alertmanager, Elasticsearch, Kafka, OpenSearch, Postgres, Unavailable

SERVERS = {kind.__name__.lower(): kind for kind in (Kafka, OpenSearch, Elasticsearch, Postgres, Alertmanager)}


class SharedServers(ThreadingMixIn, SimpleXMLRPCServer):
    def __init__(self) -> None:
        super().__init__(("127.0.0.1", 0), logRequests=False)
        self.url = f"http://127.0.0.1:{self.server_address[1]}"
        self._running = ExitStack()
        self._locks = {kind: threading.Lock() for kind in SERVERS}
        self._answers: dict[str, dict[str, str]] = {}
        self.register_function(self._answer, "answer")
        threading.Thread(target=self.serve_forever, args=[0.05], daemon=True).start()

    def close(self) -> None:
        self.shutdown()
        self.server_close()  # Waits for servers that are still starting.
        self._running.close()

    def _answer(self, kind: str) -> dict[str, str]:
        with self._locks[kind]:
            if kind not in self._answers:
                try:
                    self._answers[kind] = {"address": self._running.enter_context(SERVERS[kind]()).address}
                except Unavailable as reason:
                    self._answers[kind] = {"unavailable": str(reason)}
            return self._answers[kind]


def shared_address(url: str, kind: str) -> str:
    with ServerProxy(url) as servers:
        answer = servers.answer(kind)
    if "unavailable" in answer:
        raise Unavailable(answer["unavailable"])
    return answer["address"]
