import numpy as np
import pytest
from networks_support import KINDS, planted
from sklearn.metrics import adjusted_rand_score

import halfseen as hs
from halfseen.networks.designs import Dyad

pytestmark = pytest.mark.filterwarnings("ignore:At this lambda2")


@pytest.mark.parametrize("kind", KINDS[:3])
def test_k_means_on_the_low_rank_part_finds_planted_groups(kind):
    graph, labels, _ = planted(kind, Dyad(0.8), n=240)
    clusters = hs.RobustLowRank(lambda1=13, lambda2=14).fit(graph).cluster(labels.max() + 1)
    assert adjusted_rand_score(labels, clusters) > 0.95
    assert (np.diff(np.bincount(clusters)) <= 0).all()


@pytest.mark.parametrize("k", [0, 2.5, 121])
def test_an_impossible_number_of_clusters_is_refused(k):
    with pytest.raises(hs.InputError):
        hs.RobustLowRank(lambda1=8, lambda2=14).fit(planted().graph).cluster(k)
