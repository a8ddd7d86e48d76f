"""Dask, on the loopback address only."""

import os
import socket
import sys
from concurrent.futures import ThreadPoolExecutor

import distributed
import numpy as np
import psutil
import pytest

from maxent_cli import __version__, solve, solve_all
from maxent_cli.diagnostics import ProblemError
from maxent_cli.workflows.cluster import cluster_at
from maxent_cli.workflows.options import Options
from maxent_cli.workflows.run import solve_all as solutions

# So little that the sample is not the whole table.
SMALL = 2_000_000
MEANS = {"constraints": ["E[x] = 0.8", "E[y] = 3"], "queries": {"q": "quantile(y, 0.3)"}}
RAKING = {"constraints": [{"margin": "sex", "by": "coast", "target": {"f": 0.5, "m": 0.5}}], "prior": "base"}
ZONES = [{"zone": f"z{at}", "m": 2 + at / 100, "n": 10 * (at % 50)} for at in range(260)]


@pytest.fixture(scope="module")
def cluster():
    scheduler = {"dashboard": False, "dashboard_address": "127.0.0.1:0"}
    with distributed.LocalCluster(
        n_workers=2, threads_per_worker=1, host="127.0.0.1", dashboard_address=None, scheduler_kwargs=scheduler
    ) as started:
        yield started


def tasks_done(cluster):
    with distributed.Client(cluster, set_as_default=False) as client:
        return np.array([*client.run(lambda dask_worker: dask_worker.state.executed_count).values()])


@pytest.mark.parametrize("problem", [MEANS, RAKING])
def test_workers_give_the_same_answer(people, cluster, problem):
    before, problem = tasks_done(cluster), {"support": str(people), **problem}
    held, shared = solve(problem), solve(problem, memory=SMALL, cluster=cluster.scheduler_address)
    assert (tasks_done(cluster) > before).all()
    assert (shared.status, shared.queries, shared.diagnostics) == ("solved", held.queries, held.diagnostics)
    np.testing.assert_allclose(np.concatenate([block.p for block in shared.blocks()]), held.p, rtol=1e-8)


def test_a_workers_error_keeps_its_place(people, cluster):
    found = solve({"support": str(people), "prior": "1 - 2 * rare"}, cluster=cluster.scheduler_address)
    assert "coast=west/part-0.parquet, line 2000" in found.diagnostics[0].message


@pytest.mark.parametrize("support", [{"x": "1..4"}, [{"x": 1 + at % 4, "name": f"n{at}"} for at in range(9)]])
def test_rows_of_each_are_spread(cluster, support):
    problem = {"support": support, "each": ZONES, "total": "each.n", "constraints": ["E[x] = each.m"], "integer": True}
    before = tasks_done(cluster)
    here, shared = (list(solve_all(problem, cluster=address)) for address in (None, cluster.scheduler_address))
    assert (tasks_done(cluster) > before).all()
    assert {own.status for own in here} == {"solved", "infeasible"}
    for ours, theirs in zip(shared, here, strict=True):
        assert (ours.each, ours.status, ours.conflict) == (theirs.each, theirs.status, theirs.conflict)
        if ours.status == "solved":
            np.testing.assert_allclose(ours.distribution.weight, theirs.distribution.weight, rtol=1e-7, atol=1e-9)
    assert shared[7].to_pandas()["x"].tolist() == here[7].to_pandas()["x"].tolist()
    assert shared[7].query("E[x]") == pytest.approx(2.07)


def test_an_idle_cluster_is_remarked_on(cluster):
    found = solve({"support": {"x": "1..6"}}, cluster=cluster.scheduler_address)
    assert (found.status, [own.code for own in found.diagnostics]) == ("solved", ["idle-cluster"])


def test_a_lost_worker_costs_no_digit(people, cluster):
    problem = {"support": str(people), **MEANS}
    with distributed.Client(cluster, set_as_default=False) as client:
        victims = [*client.run(os.getpid).values()][:1]

    def progress(line):
        if line.startswith("pass 3") and victims:
            psutil.Process(victims.pop()).kill()

    whole = solve(problem, memory=SMALL, cluster=cluster.scheduler_address)
    [found] = solutions(problem, Options(memory=SMALL, cluster=cluster.scheduler_address, progress=progress))
    assert (found.status, victims) == ("solved", [])
    np.testing.assert_array_equal(found.constraints.multipliers, whole.constraints.multipliers)


def test_a_local_cluster_listens_on_the_loopback_address_alone():
    with cluster_at("local", None) as executor:
        assert list(executor.map(abs, [-1, 2], 1)) == [1, 2]
        own = psutil.Process()
        sockets = [found for each in (own, *own.children(recursive=True)) for found in each.net_connections()]
    assert {found.laddr.ip for found in sockets if found.status == psutil.CONN_LISTEN} == {"127.0.0.1"}


def test_an_unreachable_scheduler(monkeypatch):
    monkeypatch.setattr("maxent_cli.workflows.cluster._CONNECTING_SECONDS", 0.3)
    with socket.create_server(("127.0.0.1", 0)) as server:
        address = f"tcp://127.0.0.1:{server.getsockname()[1]}"
    [found] = solve({"support": {"x": "1..6"}}, cluster=address).diagnostics
    assert found.message.startswith(f"cannot reach a Dask scheduler at {address}")


@pytest.mark.parametrize("greeting", [b"", b"HTTP/1.1 400 Bad Request\r\n\r\n"])
def test_an_open_port_that_is_no_scheduler(monkeypatch, greeting):
    monkeypatch.setattr("maxent_cli.workflows.cluster._CONNECTING_SECONDS", 0.5)
    with socket.create_server(("127.0.0.1", 0)) as server, ThreadPoolExecutor(1) as pool:
        server.settimeout(20)
        accepted = pool.submit(server.accept)
        accepted.add_done_callback(lambda done: done.result()[0].sendall(greeting))
        address = f"tcp://127.0.0.1:{server.getsockname()[1]}"
        [found] = solve({"support": {"x": "1..6"}}, cluster=address).diagnostics
        accepted.result()[0].close()
    assert found.message == f"cannot reach a Dask scheduler at {address}: no scheduler answers there"


def test_a_workers_port_is_no_scheduler(cluster):
    address = next(iter(cluster.scheduler.workers))
    [found] = solve({"support": {"x": "1..6"}}, cluster=address).diagnostics
    assert found.message.endswith("no scheduler answers there")


def test_a_worker_of_another_version_is_refused(people, cluster, monkeypatch):
    monkeypatch.setattr("maxent_cli.workflows.cluster._VERSION", "9.9.9")
    [found] = solve({"support": str(people), **MEANS}, cluster=cluster.scheduler_address).diagnostics
    assert (found.code, f"a worker has maxent-cli {__version__}, and this is 9.9.9" in found.message) == (
        "cluster",
        True,
    )


def test_a_workers_own_copy_of_a_table_is_checked(cluster, tmp_path):
    (path := tmp_path / "rows.csv").write_text("x\n1\n2\n")

    def after_a_change():
        path.write_text("x\n1\n3\n")
        yield -1

    with cluster_at(cluster.scheduler_address, None) as executor:
        assert list(executor.map(abs, [-1], 1, [path])) == [1]
        with pytest.raises(ProblemError) as refusal:
            list(executor.map(abs, after_a_change(), 1, [path]))
    assert refusal.value.diagnostics[0].code == "table-changed"


def test_without_dask_the_extra_is_named(monkeypatch):
    monkeypatch.setitem(sys.modules, "distributed", None)
    [found] = solve({"support": {"x": "1..6"}}, cluster="local").diagnostics
    assert "dask[distributed]" in found.hint
