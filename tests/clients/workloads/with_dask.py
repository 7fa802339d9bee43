"""Tasks on a worker: one fails, one is retried, and the worker is cancelled at the end."""

from pathlib import Path

from dask_jobqueue import SLURMCluster
from distributed import Client


def flaky():
    if not Path("tried").exists():
        Path("tried").touch()
        raise ValueError("the first try")
    return "second try"


local = {"host": "127.0.0.1", "dashboard_address": None}
with SLURMCluster(
    cores=1,
    memory="1GB",
    walltime="00:10:00",
    account="lab",
    log_directory="logs",
    scheduler_options=local,
    worker_extra_args=["--host", "127.0.0.1", "--no-dashboard"],
) as cluster, Client(cluster) as client:
    cluster.scale(jobs=1)
    print("squares:", client.gather(client.map(lambda number: number * number, [3, 4])))
    print("failure:", type(client.submit(int, "x").exception()).__name__)
    print("retry:", client.submit(flaky, retries=1).result())
    (worker,) = cluster.workers.values()
    print("log:", Path(f"logs/dask-worker-{worker.job_id}.err").exists())
