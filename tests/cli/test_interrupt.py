"""SIGINT stops a command, even during a write, and leaves no partial file."""

import signal
import subprocess
import sys
import time

# Workbooks are slow to write, so the write continues long after the temporary file appears.
COMMAND = ["simulate", "incremental", "--students", "10000", "-o", "log.xlsx"]


def test_interrupt_keeps_previous_output_and_removes_temporary_file(tmp_path):
    output_path = tmp_path / "log.xlsx"
    output_path.write_text("previous")
    with subprocess.Popen(
        [sys.executable, "-m", "forreal", *COMMAND],
        cwd=tmp_path,
        stderr=subprocess.PIPE,
        text=True,
        # A background pytest process ignores SIGINT, and the child would inherit that.
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
    ) as process:
        try:
            while len(list(tmp_path.iterdir())) == 1 and process.poll() is None:
                time.sleep(0.02)
            process.send_signal(signal.SIGINT)
            stderr = process.communicate(timeout=2)[1]
        finally:
            process.kill()
    assert (process.returncode, stderr.splitlines()[-1]) == (130, "forreal: interrupted.")
    assert [path.read_text() for path in tmp_path.iterdir()] == ["previous"]
