"""Forks a `run --direct` for each line of input, so that fifty runs need not each import the libraries.

A line gives the seconds after which the run is killed, and a limit on the size of any file that it writes.
"""

import os
import resource
import signal
import sys
import time

import great_expectations  # noqa: F401

import phosflow.tasks.analyses.networks.network
import phosflow.tasks.ingest.steps

for line in sys.stdin:
    seconds, most_bytes = map(float, line.split())
    if (child := os.fork()) == 0:
        if most_bytes:
            resource.setrlimit(resource.RLIMIT_FSIZE, (int(most_bytes),) * 2)
        try:
            phosflow.run("study.yaml", direct=True)
        except (phosflow.PhosflowError, OSError):
            os._exit(1)
        os._exit(0)
    start = time.monotonic()
    while (ended := os.waitpid(child, os.WNOHANG))[0] == 0:
        if time.monotonic() - start > seconds:
            os.kill(child, signal.SIGKILL)
        time.sleep(0.001)
    print(os.waitstatus_to_exitcode(ended[1]), time.monotonic() - start, flush=True)
