"""Logic problems for the tests and the benchmark: the published ones, and planted ones with a known answer."""

from dataclasses import dataclass
from functools import cache

import numpy as np
import polars as pl

from phosflow.models.logic.background import Search, build_background, whole_background
from phosflow.models.logic.consensus import connected_consensus, paper_consensus
from phosflow.models.logic.graph import distances
from phosflow.models.logic.network import Edge, LogicNetwork
from phosflow.models.logic.prior import Prior
from phosflow.models.logic.sampler import Training, train
from phosflow.models.logic.screen import Screen
from phosflow.models.logic.simulation import Model, Population, Problem

MTOR = ["MTOR_HUMAN"]


@cache
def published_prior(shared):
    """The paper's table, with the sites of unnamed proteins kept as the authors kept them."""
    table = pl.read_parquet(shared / "data/kinase_substrate/kps_2013.parquet").drop_nulls("enzyme")
    table = table.with_columns(pl.col("substrate").fill_null("NA"))
    return Prior.from_records(*(table[name].to_list() for name in ("enzyme", "substrate", "site", "predicted")))


def stored_network(shared, name, folder="mcf7_inhibitors", targets=MTOR):
    table = pl.read_parquet(shared / "data" / folder / "background_networks.parquet").filter(network=name)
    predicted = pl.col("edge_id").str.count_matches("n")
    rows = table.select("source", "target", pl.col("weight") - predicted, predicted, "forced").rows()
    sites = table.filter(pl.col("target_role") != "integrator")["target"]
    return LogicNetwork.from_edges([Edge(*row) for row in rows], sites, targets)


def published_screen(shared, drugs=("MTOR1", "MTOR2"), folder="mcf7_inhibitors", first_site_only=False):
    """The published S, scaled as the authors' code scales it, with mTOR as every drug's target."""
    known = pl.read_parquet(shared / "data/kinase_substrate/kps_2013.parquet")["site"].implode()
    sites = pl.read_parquet(shared / "data" / folder / "peptide_sites.parquet").sort("peptide", "site_rank")
    sites = sites.filter(pl.col("site").is_in(known).any().over("peptide"))
    sites = sites.filter(site_rank=1) if first_site_only else sites
    sites = sites.group_by("peptide", maintain_order=True).agg("site")
    s = pl.col("s")
    finite = s.filter(s.is_finite())
    responses = (
        pl.read_parquet(shared / "data" / folder / "responses.parquet")
        .with_columns(s.clip(finite.min(), finite.max()).over("condition"))
        .join(sites, on="peptide")
        .with_columns(pl.when(s > 0).then(s / s.max()).otherwise(s / -s.min()).over("condition"))
        .with_columns(hit=(pl.col("state") == "P") & (pl.col("status") == "OK"))
        .sort("peptide")
    )
    score, is_hit, change = (
        np.column_stack([responses.filter(condition=drug)[column] for drug in drugs])
        for column in ("s", "hit", "log_fc")
    )
    return Screen(sites["site"].to_list(), drugs, [MTOR] * len(drugs), score, is_hit, change)


@dataclass(frozen=True)
class Planted:
    prior: Prior
    screen: Screen
    records: list
    true_edges: set


def planted(seed, kinases=30, cascade=8, drugs=1, noise=0.1, decoys=2.0):
    """A cascade of kinases below K0, hidden in a prior whose other records are wrong.

    Every kinase has three regulatory sites and four substrates. A site has one true enzyme, or none, and on
    average `decoys` false ones; the number of records says nothing about which. Seven in ten regulatory sites
    are measured, and a share `noise` of the calls is wrong. Drug j inhibits the j-th kinase of the cascade.
    """
    random = np.random.default_rng(seed)
    names = [f"K{number}" for number in range(kinases)]
    regulatory = [f"{name}_S{position}" for name in names for position in (1, 2, 3)]
    parent = {child: int(random.integers(child)) for child in range(1, cascade)}
    enzyme_of = {f"K{child}_S1": kinase for child, kinase in parent.items()}
    enzyme_of |= {f"P{kinase}x{number}_S9": kinase for kinase in range(kinases) for number in range(4)}
    sites = sorted({*regulatory, *enzyme_of})
    pairs = {(names[kinase], site) for site, kinase in enzyme_of.items()}
    pairs |= {(names[k], site) for site in sites for k in random.choice(kinases, random.poisson(decoys))}
    records = [
        (enzyme, site.split("_")[0], site) for enzyme, site in sorted(pairs) for _ in range(random.integers(1, 3))
    ]
    measured = [site for site in sites if site not in regulatory or random.random() < 0.7]

    def is_below(kinase, target):
        return kinase == target or (kinase in parent and is_below(parent[kinase], target))

    truth = np.array([[is_below(enzyme_of.get(site), drug) for drug in range(drugs)] for site in measured])
    # As many false calls as missed ones, as under a controlled false discovery rate.
    is_hit = truth ^ (random.random(truth.shape) < np.where(truth, noise, noise * truth.mean()))
    score = np.where(is_hit, -1, 1) * random.uniform(0.1, 1, truth.shape)
    screen = Screen(
        [[site] for site in measured],
        [f"drug{drug}" for drug in range(drugs)],
        [[name] for name in names[:drugs]],
        score,
        is_hit,
        np.where(is_hit, -2.0, 0.0),
    )
    true_edges = {(names[kinase], site) for site, kinase in enzyme_of.items() if kinase < cascade}
    return Planted(Prior.from_records(*zip(*records, strict=True)), screen, records, true_edges)


def edge_names(network, is_chosen=slice(None)):
    pairs = zip(network.source[is_chosen], network.target[is_chosen], strict=True)
    return {(network.nodes[source], network.nodes[target]) for source, target in pairs}


def on_shortest_paths(problem):
    """(edges,) the baseline: every shortest path from the targets to a site perturbed under them."""
    source, target = problem.network.source, problem.network.target
    is_chosen = np.zeros(len(source), dtype=bool)
    for is_target, is_perturbed in zip(problem.is_target, problem.is_perturbed, strict=True):
        depth = distances(source, target, is_target)
        is_step = depth[target] == depth[source] + 1
        is_chosen |= is_step & (distances(target[is_step], source[is_step], is_perturbed) < len(depth))[target]
    return is_chosen


def f1_score(case, network, is_chosen):
    """Agreement of the chosen enzyme-site edges with the planted ones."""
    found = edge_names(network, is_chosen & network.is_site[network.target])
    return 2 * len(found & case.true_edges) / (len(found) + len(case.true_edges))


def problem_of(case, **search):
    return Problem.of(build_background(case.prior, case.screen.experiments, Search(**search)), case.screen)


def screen_of(scores, targets=(("T",),)):
    """From each site's S, or a tuple with one for each drug. `+` joins the sites of a feature; S < 0 is a hit."""
    score = np.array(list(scores.values()), dtype=float).reshape(len(scores), -1)
    drugs = [f"drug{number}" for number in range(len(targets))]
    return Screen([name.split("+") for name in scores], drugs, targets, score, score < 0, score)


def prior_of(curated, predicted=""):
    """From words like `T>A_S1`."""
    records = [
        (enzyme, site.split("_")[0], site, is_predicted)
        for words, is_predicted in ((curated, False), (predicted, True))
        for enzyme, site in (word.split(">") for word in words.split())
    ]
    return Prior.from_records(*zip(*records, strict=True))


def small_problem(curated, scores, targets=(("T",),), size_penalty=0.0):
    screen = screen_of(scores, targets)
    return Problem.of(whole_background(prior_of(curated), screen.experiments), screen, size_penalty)


def reference_models(shared, name, network):
    """The authors' sampled models on a stored network, and the scores that their code gave them."""
    table = pl.read_parquet(shared / "data/mcf7_inhibitors/oracle_scored_models.parquet").filter(network=name)
    edges = [f"{network.nodes[a]}>{network.nodes[b]}" for a, b in zip(network.source, network.target, strict=True)]
    models = [
        Model(np.isin(edges, held), network.has(gated) | ~network.is_site)
        for held, gated in table.select("edges", "and_sites").rows()
    ]
    return Population.of(*models), table


def published_shares(shared, network):
    """The published share of models with each edge, and with no input at each node, after training on `mtor_no`."""
    table = pl.read_parquet(shared / "data/mcf7_inhibitors/published_frequencies.parquet").filter(network="mtor_no")
    means = table.filter(pl.col("kind") != "and").group_by("source", "target").agg(pl.col("count_last").mean())
    share = {(source, target): count / 5000 for source, target, count in means.rows()}
    nodes = network.nodes
    edges = [share[nodes[a], nodes[b]] for a, b in zip(network.source, network.target, strict=True)]
    return np.array(edges), np.array([share.get((None, node), 0) for node in nodes])


def recovery(seed, drugs, models=2000, restarts=3):
    """F1 on a planted network, by method. The paper's update is also given the default's consensus."""
    case = planted(seed, drugs=drugs)
    problem = problem_of(case)
    elite, paper = (
        train(problem, Training(update, models, restarts=restarts), seed).fit for update in ("elite", "paper")
    )
    chosen = {
        "default": connected_consensus(problem, elite, 0.2),
        "paper": paper_consensus(problem, paper, 0.2),
        "paper, connected consensus": connected_consensus(problem, paper, 0.2),
        "shortest paths": on_shortest_paths(problem),
    }
    return {method: f1_score(case, problem.network, edges) for method, edges in chosen.items()}
