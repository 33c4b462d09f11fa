import signal
from concurrent.futures import Future
from threading import Event

import pytest

from tests.sinks.proxy import Proxy

IMPATIENT = "from streams.cleanup import interruption as i; i.GRACE_SECONDS = 0; from streams.cli import main; main()"


@pytest.fixture
def closed(audits_on, opensearch):
    audits = audits_on(opensearch).generate(60)
    audits.request("POST", f"{audits.name}-0/_close")
    return audits


@pytest.fixture(params=[signal.SIGINT, signal.SIGTERM, signal.SIGHUP])
def ending(request):
    """A signal that children heed, even if these tests were started with it ignored, as under nohup."""
    before = signal.signal(request.param, signal.default_int_handler)
    yield request.param
    signal.signal(request.param, before)


def is_untouched(audits):
    [index] = audits.request("GET", f"_cat/indices/{audits.name}-0?format=json&expand_wildcards=all")
    return index["status"] == "close" and not list(audits.folder.glob("cleanup-journals/*.j*"))


def test_a_run_closes_the_index_that_it_opened_however_often_it_is_signalled(closed, ending):
    def signal_from_the_opening_on(request):
        if any("/_open" in each.path for each in proxy.requests):
            run.process.send_signal(ending)
        return proxy.forward(request)

    with Proxy(closed.url) as proxy:
        proxy.fault = signal_from_the_opening_on
        run = closed.start("--url", proxy.url, *closed.search[2:], "--apply", "--unblock")
        assert run.wait() == 1, run.log
    assert "is closed again" in run.log and "stopped by a signal" in run.log and "Traceback" not in run.log
    assert is_untouched(closed)


def test_a_signal_inside_a_librarys_lock_takes_effect_only_outside_it(closed, monkeypatch):
    result, passed = Future.result, []

    def signalled_result(future):
        signal.raise_signal(signal.SIGTERM)
        passed.append(future)
        return result(future)

    monkeypatch.setattr(Future, "result", signalled_result)
    handler = signal.getsignal(signal.SIGTERM)
    assert "stopped by a signal" in closed.cleanup(*closed.search, "--apply", "--unblock", exits=1)
    assert passed and is_untouched(closed) and signal.getsignal(signal.SIGTERM) == handler


def test_a_signalled_run_closes_the_index_and_ends_though_a_search_is_never_answered(closed):
    over = Event()

    def never_answer_the_search(request):
        if "/_search?" not in request.path:
            return proxy.forward(request)
        run.process.terminate()
        over.wait(300)
        return None

    with Proxy(closed.url) as proxy:
        proxy.fault = never_answer_the_search
        run = closed.start("--url", proxy.url, *closed.search[2:], "--apply", "--unblock", launcher=("-c", IMPATIENT))
        try:
            assert run.wait() == 1, run.log
        finally:
            over.set()
    assert is_untouched(closed)
