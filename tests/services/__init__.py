"""Real servers for tests, fault runs and benchmarks. Each is a context manager on free loopback ports."""

from tests.services.alertmanager import Alertmanager
from tests.services.install import Unavailable, program
from tests.services.kafka import Kafka
from tests.services.postgres import Postgres
from tests.services.process import free_port
from tests.services.search import Elasticsearch, OpenSearch

__all__ = ["Alertmanager", "Elasticsearch", "Kafka", "OpenSearch", "Postgres", "Unavailable", "free_port", "program"]
