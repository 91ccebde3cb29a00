"""Two worker processes on this machine, one of which is restarted during the fit."""

import sys

import pytest
from pandas.testing import assert_frame_equal

from rglm import binomial, glm

dask = pytest.importorskip("dask")
distributed = pytest.importorskip("distributed")


class Restart(distributed.SchedulerPlugin):
    """Restarts the worker that has just summed the `countdown`th partition, and so holds its sum."""

    name = "restart"

    def __init__(self, countdown):
        self.countdown = countdown

    async def start(self, scheduler):
        self.scheduler = scheduler

    def transition(self, key, start, finish, *args, **details):
        if finish == "memory" and str(key).startswith("rglm-partition"):
            self.countdown -= 1
            if self.countdown == 0:
                self.scheduler.loop.add_callback(self.restart, details["worker"])

    async def restart(self, worker):
        await self.scheduler.restart_workers([worker], stimulus_id="test")


@pytest.fixture
def forked_workers():
    """Workers that are forked from one process import the libraries once between them."""
    if sys.platform != "linux":
        yield
        return
    with dask.config.set({"distributed.worker.multiprocessing-method": "forkserver"}):
        distributed.utils.get_mp_context().set_forkserver_preload(["distributed", "dask.dataframe", "rglm"])
        yield


@pytest.mark.usefixtures("forked_workers")
def test_the_answer_survives_a_restart(people, dd, tmp_path):
    dd.from_pandas(people, npartitions=4).to_parquet(tmp_path)
    formula, settings = "y ~ age + bmi + region", {"host": "127.0.0.1", "dashboard_address": None}
    expected = glm(formula, binomial, people)
    with (
        # A worker that asks the restarted one for a sum would otherwise wait half a minute.
        dask.config.set({"distributed.comm.timeouts.connect": "4s"}),
        distributed.LocalCluster(n_workers=2, threads_per_worker=1, processes=True, **settings) as cluster,
        distributed.Client(cluster) as client,
    ):
        before = set(client.nthreads())
        client.register_plugin(Restart(countdown=6))
        model = glm(formula, binomial, dd.read_parquet(tmp_path))
        assert client.run_on_scheduler(lambda dask_scheduler: dask_scheduler.plugins["restart"].countdown) < 0
        limits = model.confint("age")
        client.wait_for_workers(2, timeout=60)
        assert len(before & set(client.nthreads())) == 1
    assert_frame_equal(model.vcov(), expected.vcov(), rtol=1e-8, atol=1e-10)
    assert_frame_equal(limits, expected.confint("age"), rtol=1e-8, atol=1e-10)
