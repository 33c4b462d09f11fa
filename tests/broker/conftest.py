from tests.worker.conftest import counting, start

__all__ = ["counting", "start"]
