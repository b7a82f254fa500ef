"""Clusters that grow, under Ray's own autoscaler."""

from contextlib import closing
from pathlib import Path

import pytest

from tests.execution.cluster import Cluster, isolated
from tests.support import SMALL, command, flags, summary_of
from tests.trainers import hills

pytestmark = [pytest.mark.infrastructure, isolated]

TOGETHER = """
Path({home!r}, f"began-{{life.seed}}").write_text(os.environ.get("CUDA_VISIBLE_DEVICES", ""))
while len(list(Path({home!r}).glob("began-*"))) < 3:
    time.sleep(0.1)
return hill
"""


def test_a_cluster_with_no_workers_grows_for_all_that_a_run_can_use(tmp_path):
    node_types = {"plain": ({"CPU": 1}, 1), "gpu": ({"CPU": 1, "GPU": 1}, 3)}
    with closing(Cluster(node_types)) as cluster:
        on_it = {"env": cluster.env, "timeout": 240}
        search = ["search", "hungry-thirsty", *flags(SMALL), "--workers=1"]
        assert summary_of(*search, "--ray", cluster.address, **on_it) == summary_of(*search)

        hills.write(TOGETHER.format(home=str(tmp_path)))  # None ends before three have begun.
        evaluate = ["evaluate", "hill.toml", "--lifetimes=3", "--ray", cluster.address]
        done = command(*evaluate, "--set", "trainer.gpus=1", **on_it)
        assert done.returncode == 0, done.stderr
        assert "The run waits for one" in done.stderr
        assert [path.read_text() for path in Path().glob("began-*")] == ["0"] * 3
