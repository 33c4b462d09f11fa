from tests.cases.conftest import on_kafka  # noqa: F401
