"""Runs a command and prints its time and peak memory. Arguments: the timeout, then the command.

A child's peak memory starts from its parent's, so the parent has to be this small process and not the harness.
"""

import json
import resource
import signal
import subprocess
import sys
import time

timeout, *command = sys.argv[1:]
with open("stdout", "wb") as stdout, open("stderr", "wb") as stderr:
    start = time.perf_counter()
    child = subprocess.Popen(command, stdin=subprocess.DEVNULL, stdout=stdout, stderr=stderr)
    # `wait(timeout)` polls, which would add up to 50 ms.
    signal.signal(signal.SIGALRM, lambda *_: child.kill())
    signal.setitimer(signal.ITIMER_REAL, float(timeout))
    exit_code = child.wait()
    seconds = time.perf_counter() - start
signal.setitimer(signal.ITIMER_REAL, 0)
peak = resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss * (1 if sys.platform == "darwin" else 1024)
print(json.dumps({"seconds": seconds, "peak_bytes": peak, "exit_code": exit_code}))
