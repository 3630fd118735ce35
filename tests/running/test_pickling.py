"""Dask sends the work, the blocks and the results of `map_blocks` between processes, so each must survive pickling."""

import pickle

import cloudpickle

from phosflow.models.core.parallel import mapped_by
from support.drug_screen import experiment

CASCADE = "-> A; k * S; A -> B; A; B -> C; 2 * B; C -> ; C; A = 0; B = 0; C = 1; k = 1; S = 1"


def sent(value):
    return pickle.loads(cloudpickle.dumps(value))


def test_every_kind_gives_its_results_through_pickles(lab):
    for name, rows in experiment().items():
        lab.write(f"{name}.csv", rows)
    lab.write("cascade.ant", CASCADE)
    files = {"samples": "s.csv", "treatments": "t.csv", "control": "c00"}
    model, data = {"model": "cascade", "duration": 5, "points": 51}, {"dataset": "data"}
    sweep = model | {"input": "S", "levels": [1, 2, 3, 4, 6, 8, 12, 16]}
    search = {"gmm": "states", "prior": "known", "models": 100, "restarts": 2, "conditions": ["c01"]}
    analyses = {
        "changes": data | {"kind": "differential"},
        "states": {"kind": "gmm", "contrasts": "changes", "method": "p_value"},
        "explore": data,
        "response": data | {"permutations": 19, "folds": 3},
        "dose_response": {"dataset": "doses"},
        "logic": search,
        "target_test": search | {"shuffles": 1, "candidates": ["K0", "K1"]},
        "simulate": sweep | {"solver": "roadrunner"},
        "dynamic_clusters": sweep | {"shuffles": 5, "level_shuffles": 2},
        "encoding": sweep | {"outputs": ["C"]},
        "knockouts": model | {"outputs": ["C"], "solver": "batched"},
        "robustness": model | {"draws": 3},
        "virtual_drugs": model | {"outputs": ["C"], "drugs": {"drug": {"inhibits": ["k"]}}},
        "fit": data
        | {
            "model": "cascade",
            "conditions": ["c00"],
            "features": {"fP00_S1": "C"},
            "estimate": ["k"],
            "starts": 6,
            "profile": ["k"],
        },
        "courses": data | {"kind": "dynamic_clusters", "shuffles": 5, "level_shuffles": 2},
    }
    study = {
        "name": "pickled",
        "datasets": {
            "data": files
            | {"measurements": {"path": "m.csv", "scale": "log2"}, "viability": {"path": "v.csv", "scale": "fraction"}},
            "doses": {"viability": {"path": "w.csv", "scale": "fraction"}},
        },
        "priors": {"known": "p.csv"},
        "ode_models": {"cascade": "cascade.ant"},
        "analyses": {name: {"kind": name} | parameters for name, parameters in analyses.items()},
    }
    modules = set()

    def through_pickles(work, blocks):
        modules.add(getattr(work, "func", work).__module__.rpartition(".")[2])
        return iter(sent(list(map(sent(work), sent(blocks)))))

    with mapped_by(through_pickles):
        lab.run(study)
    assert modules >= {
        *("collinearity", "cross_validation", "dose_response", "sampler", "targets"),
        *("simulation", "functional_groups", "encoding", "multistart", "profiles"),
    }
