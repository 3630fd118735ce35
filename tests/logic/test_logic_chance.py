"""The p of a logic network and of a ranking, on random hits and on planted ones."""

from dataclasses import replace

import numpy as np
import pytest

from phosflow.models.logic.background import Search
from phosflow.models.logic.chance import Contest
from support.logic_cases import planted


def random_hits(seed):
    """Hits fall only on sites that the prior covers, and more often on those with many records."""
    case, random = planted(seed, kinases=15), np.random.default_rng(seed)
    sites = [*case.screen.sites, *([f"UNKNOWN_S{number}"] for number in range(200))]
    records = np.array([sum(record[2] == site for record in case.records) for (site,) in sites])[:, None]
    is_hit = random.random(records.shape) < 0.05 * records
    score = np.where(is_hit, -1, 1) * random.uniform(0.1, 1, is_hit.shape) * (records > 0)
    return case.prior, replace(case.screen, sites=sites, score=score, is_hit=is_hit, change=score)


@pytest.mark.parametrize("candidates", [(), (["K0"], ["K5"], ["K9"])])
def test_random_hits_seldom_give_a_small_p(candidates):
    p = np.array([Contest(*random_hits(seed), Search(), candidates).p_values(19).min() for seed in range(12)])
    assert (p <= 0.05).sum() <= 2 and 0.3 < p.mean() < 0.8


def test_only_the_planted_target_has_a_small_p():
    case = planted(3, noise=0.05, decoys=1)
    true, false = Contest(case.prior, case.screen, Search(), [["K0"], ["K20"]]).p_values(19)
    assert true <= 0.05 < false
