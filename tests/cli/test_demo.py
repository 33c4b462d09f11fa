import sys

from tests.services import children


def test_the_demo_shows_alerts_documents_and_files_and_ends(tmp_path):
    shown = children.run([sys.executable, "-m", "streams", "demo"], cwd=tmp_path)
    assert (shown.returncode, shown.stderr) == (0, "")
    alerts = [line.split()[1:4] for line in shown.stdout.splitlines() if " hot " in line]
    assert sorted(alerts) == [
        [status, "hot", app] for status in ("firing", "resolved") for app in ("checkout", "payments")
    ]
    assert all(field in shown.stdout for field in ('"_id":"FW-', '"altitude"', '"fuel_flow"'))
    assert shown.stdout.count(".csv (20 rows)") == 2
    assert not list(tmp_path.iterdir())
