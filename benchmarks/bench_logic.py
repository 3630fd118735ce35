"""Logic networks: the published figures, recovery of planted edges, speed beside CORNETO, and whole commands."""

import sys
import tempfile
from dataclasses import replace
from functools import partial
from pathlib import Path

import corneto
import numpy as np
import polars as pl
import yaml
from corneto.methods import PHONEMeS
from harness import SHARED, one_core, show, time_call, time_study

import phosflow
from phosflow.models.logic.exact import solve
from phosflow.models.logic.network import INTERMEDIATE
from phosflow.models.logic.sampler import Training, train
from phosflow.models.logic.screen import Screen
from phosflow.models.logic.simulation import Problem

sys.path.append(str(Path(__file__).resolve().parents[1] / "tests"))
from support.logic_cases import (
    MTOR,
    edge_names,
    published_screen,
    published_shares,
    recovery,
    reference_models,
    stored_network,
)

STUDIES = SHARED / "studies/mcf7"
PLANTED_NETWORKS = 20
ILP_EDGE_COST = 1e-4


def stored_problem(name):
    if name.startswith("mtor"):
        return Problem.of(stored_network(SHARED, name), published_screen(SHARED))
    return Problem.of(stored_network(SHARED, name, "hsu_mtor"), published_screen(SHARED, (name,), "hsu_mtor"))


def published_figures():
    for name in ("mtor_no", "mtor_all"):
        problem = stored_problem(name)
        models, reference = reference_models(SHARED, name, problem.network)
        error = np.abs(problem.fit(models) - reference["score"].to_numpy()).max()
        show(f"{name}: largest error over {models.size} reference models", f"{error:.1e}")
    optima = {"mtor_no": -2.637252, "mtor_data": -6.576693, "mtor_all": -7.092877, "rapa": 0.766058, "tor": 3.175485}
    for name, optimum in optima.items():
        problem = stored_problem(name)
        cost, solved = time_call(partial(solve, problem, solutions=0))
        default, paper = (train(problem, Training(update), 0).fit for update in ("elite", "paper"))
        if max(abs(fit.best_score - optimum) for fit in (solved.fit, default)) > 1e-6:
            sys.exit(f"{name}: the solvers reach {solved.fit.best_score} and {default.best_score}, not {optimum}")
        show(f"{name}: both solvers reach {optimum}; exact", cost)
        show("  final mean, default; paper's update", f"{default.mean_score:.3f}; {paper.mean_score:.3f}")


def sampler_speed():
    problem = stored_problem("mtor_no")
    for update in ("paper", "elite"):
        training = Training(update, generations=50, restarts=1, stop_early=False)
        show(
            f"50 generations of 5,000 models, 229 edges, {update} update",
            time_call(partial(train, problem, training, 0))[0],
        )
    fit = train(problem, Training("paper", stop_early=False), 0).fit
    r = np.corrcoef(fit.frequency, published_shares(SHARED, problem.network)[0])[0, 1]
    show("paper's update: best score; r with the published frequencies", f"{fit.best_score:.6f}; {r:.3f}")


def beside_corneto():
    """The downstream ILP of Gjerga et al.: site scores, a cost for each edge, no gates and nothing forced."""
    scores = dict(pl.read_csv(SHARED / "data/mcf7_inhibitors/oracle_ilp_site_scores.tsv", separator="\t").rows())
    network = stored_network(SHARED, "mtor_no")
    edges = sorted(edge_names(network))

    def ours():
        score = np.array(list(scores.values()))[:, None]
        screen = Screen([[site] for site in scores], ["drug"], [MTOR], score, np.zeros(score.shape, bool), score)
        free = replace(network.unforced(), role=np.full(len(network.nodes), INTERMEDIATE))
        return solve(Problem.of(free, screen, ILP_EDGE_COST * len(edges)), solutions=0).fit.best_score

    def build():
        graph = corneto.Graph()
        graph.add_edges(edges)
        return PHONEMeS(default_edge_cost=ILP_EDGE_COST).build(graph, perturbations=MTOR, phosphosite_scores=scores)

    cost, optimum = time_call(ours, 5)
    peer_cost, peer = time_call(lambda: build().solve(solver="HIGHS", mip_rel_gap=0))
    loose_cost, loose = time_call(lambda: build().solve(solver="HIGHS"))
    if abs(optimum - peer.value) > 1e-6:
        sys.exit(f"The optima differ: {optimum} and {peer.value}")
    show(f"downstream ILP, optimum {optimum:.6f}: phosflow", cost)
    show("  CORNETO with HiGHS, gap 0", f"{peer_cost} ({peer_cost.cpu / cost.cpu:.1f} times)")
    show(f"  CORNETO at its default gap, {loose.value:.6f}", f"{loose_cost} ({loose_cost.cpu / cost.cpu:.1f} times)")
    show("  of which inside HiGHS", f"{loose.solver_stats.solve_time:.3f} s")


def planted_edges():
    for drugs in (1, 3):
        scores = pl.DataFrame([recovery(seed, drugs, restarts=6) for seed in range(PLANTED_NETWORKS)])
        for method in scores.iter_columns():
            error = method.std() / PLANTED_NETWORKS**0.5
            show(f"planted, {drugs} drug(s): F1 of {method.name}", f"{method.mean():.3f} +- {error:.3f}")


def whole_commands(folder):
    def run(label, study):
        warehouse = folder / f"{study.stem}.duckdb"
        show(f"{label}, whole command, new warehouse", time_study(study, warehouse))
        return lambda query: phosflow.sql(query, warehouse=warehouse).rows()

    def screen(name, **analysis):
        files = {"contrasts": str(STUDIES / "contrasts.parquet"), "treatments": str(STUDIES / "treatments.csv")}
        study = {
            "name": name,
            "datasets": {"mcf7": files},
            "priors": {"kps": str(SHARED / "data/kinase_substrate/kps_2013.parquet")},
            "analyses": {
                "states": {"kind": "gmm", "contrasts": "mcf7"},
                name: {"gmm": "states", "prior": "kps"} | analysis,
            },
        }
        (folder / f"{name}.yaml").write_text(yaml.safe_dump(study))
        return folder / f"{name}.yaml"

    sql = run("mtor.yaml", STUDIES / "mtor.yaml")
    show("  consensus edges", sql("SELECT analysis, n_selected FROM latest.logic_fits"))
    for (path,) in sql("SELECT DISTINCT path FROM latest.logic_placements WHERE is_placed AND site LIKE 'CCNL1%'"):
        show("  placed", path.replace("_HUMAN", ""))
    for candidate, *figures in sql(
        "SELECT candidate, mean_score, path_length, n_direct FROM latest.target_rankings ORDER BY rank"
    ):
        show(f"  {candidate}: mean score; path length; direct sites", "{:.2f}; {:.1f}; {}".format(*figures))

    sql = run("two_labs.yaml", STUDIES / "two_labs.yaml")
    show("  Jaccard, p", sql("SELECT round(jaccard, 3), p FROM latest.network_overlaps"))
    cores = "n_first_core_sites, n_second_core_sites, n_shared_core_sites, shared_core_kinases"
    show("  core sites of each, and shared; shared kinases", sql(f"SELECT {cores} FROM latest.logic_overlaps"))

    for predicted in ("no", "all"):
        sql = run(
            f"20 drugs in one network, predicted: {predicted}",
            screen(f"pooled_{predicted}", kind="logic", predicted=predicted),
        )
        show(
            "  edges, selected, best score, settled",
            sql("SELECT n_edges, n_selected, round(best_score, 2), is_converged FROM latest.logic_fits"),
        )
    sql = run("20 drugs against every declared target", screen("tested", kind="target_test", predicted="all"))
    real = """SELECT rank() OVER (PARTITION BY condition ORDER BY rank) AS place, *
        FROM latest.target_rankings WHERE NOT is_shuffled"""
    show(
        "  places of the declared targets among the real candidates",
        [place for (place,) in sql(f"SELECT place FROM ({real}) WHERE is_declared ORDER BY place")],
    )
    show("  p of each best candidate", sql(f"SELECT condition, candidate, p FROM ({real}) WHERE place = 1"))


if __name__ == "__main__":
    if not SHARED.is_dir():
        sys.exit("This benchmark needs the reference data in a folder `shared` beside the checkout.")
    with one_core():
        published_figures()
        sampler_speed()
        beside_corneto()
    planted_edges()
    with tempfile.TemporaryDirectory() as scratch:
        whole_commands(Path(scratch))
