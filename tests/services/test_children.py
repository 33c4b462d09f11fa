import subprocess
import sys

import pytest

from tests.services import children


def test_a_child_that_hangs_is_ended_and_shows_its_output_and_stack(tmp_path):
    program = "import time\ndef stuck(): print('waiting', flush=True); time.sleep(600)\nstuck()"
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "bufsize": 0}
    with subprocess.Popen([sys.executable, "-c", program], cwd=tmp_path, **pipes) as child:
        assert child.stdout.read(1) == b"w"
        with pytest.raises(children.Hung, match=r"(?s)s:\naiting.*line 2 in stuck"):
            children.finish(child, seconds=0.01)
