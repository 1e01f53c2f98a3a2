import pytest

from pupiltune.execution.cluster import Cluster


@pytest.fixture(scope="module")
def ray_cluster():
    """One real Ray for a module's studies, which join it as they would a notebook's."""
    with Cluster(None) as cluster:
        cluster.start()
        yield
