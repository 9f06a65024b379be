import os
import subprocess
import sys
from pathlib import Path


def test_on_two_logical_devices():
    cases = Path(__file__).with_name("two_devices.py")
    done = subprocess.run(
        [sys.executable, "-m", "pytest", "-q", "-p", "no:cacheprovider", cases],
        env={**os.environ, "KERAS_BACKEND": "tensorflow"},
        capture_output=True,
        text=True,
    )
    assert done.returncode == 0 and "7 passed" in done.stdout, done.stdout
