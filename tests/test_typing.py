from pathlib import Path

import pytest
from mypy import api


@pytest.mark.slow
def test_a_type_checker_accepts_good_code_and_finds_mistakes():
    report, _, status = api.run(["--warn-unused-ignores", str(Path(__file__).with_name("typed_usage.py"))])
    assert status == 0, report
