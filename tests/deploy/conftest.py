import json
from pathlib import Path

import pytest

from tests.services import children, program

ROOT = Path(__file__).parents[2]


@pytest.fixture(scope="session")
def services():
    """The services of docker-compose.yml, in every profile, as Compose understands them."""
    command = [program("docker-compose"), "--profile", "*", "config", "--format", "json"]
    result = children.run(command, cwd=ROOT)
    assert result.returncode == 0, result.stderr
    return json.loads(result.stdout)["services"]
