"""Runs maxent on two Dask workers, and kills one of them in the third pass."""

import os
import signal
import sys

from distributed import Client, LocalCluster

from maxent_cli.cli import main
from maxent_cli.cli.progress import Progress

if __name__ == "__main__":
    scheduler = {"dashboard": False, "dashboard_address": "127.0.0.1:0"}
    with LocalCluster(
        n_workers=2, threads_per_worker=1, host="127.0.0.1", dashboard_address=None, scheduler_kwargs=scheduler
    ) as cluster:
        with Client(cluster) as client:
            victims = [*client.run(os.getpid).values()][:1]

        def tell(_: Progress, line: str) -> None:
            if victims and line.startswith("pass 3") and not line.startswith("pass 3: 0 "):
                os.kill(victims.pop(), signal.SIGKILL)

        Progress.tell = tell
        code = main([*sys.argv[1:], "--cluster", cluster.scheduler_address])
    sys.exit("no worker was killed" if victims else code)
