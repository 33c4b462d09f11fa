import pytest

from tests.cleanup.audits import Audits


@pytest.fixture
def audits_on(name, postgres, tmp_path):
    made = []

    def make(url):
        made.append(Audits(name, url, postgres, tmp_path))
        return made[-1]

    yield make
    for audits in made:
        for process in audits.started:
            process.kill()
        audits.database.close()


@pytest.fixture
def audits(audits_on, search):
    return audits_on(search)


@pytest.fixture
def table(audits_on):
    """Audits that are only in PostgreSQL."""
    return audits_on(None)
