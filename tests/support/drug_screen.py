"""A small screen with every kind of input, for tests that run all the analyses of measured data."""

from itertools import combinations

import numpy as np
import polars as pl

from support.small_study import wide


def experiment(seed=0, tag=""):
    """Twelve sites in 11 conditions x 3 times x 2 replicates, where a drug lowers a kinase's six substrates."""
    generator = np.random.default_rng(seed)
    drugs, sites = [f"drug{number}{tag}" for number in range(4)], [f"P{number:02}_S1" for number in range(12)]
    given = {
        f"c{index:02}{tag}": each
        for index, each in enumerate(each for size in range(3) for each in combinations(drugs, size))
    }
    sheet = pl.DataFrame(
        [
            (f"s{name}_{time}_{run}", name, time, f"day{run}{tag}")
            for name in given
            for time in (5, 15, 30)
            for run in (1, 2)
        ],
        schema=["sample", "condition", "time_min", "batch"],
        orient="row",
    )
    effect = np.array([drugs[0] in given[name] for name in sheet["condition"]]) * -2.0
    values = 20 + generator.normal(0, 0.2, (12, sheet.height)) + effect * (np.arange(12) < 6)[:, None]
    values[generator.random(values.shape) < 0.05] = np.nan
    doses = [
        (f"line{tag}", drugs[0], a, drugs[1], b, 0.1 + 0.9 / (1 + a) / (1 + b) + generator.normal(0, 0.02))
        for a in (0, 0.1, 0.3, 1, 3, 10)
        for b in (0, 1, 3)
    ]
    return {
        "m": wide(values, [f"f{site}{tag}" for site in sites], sheet["sample"].to_list()).with_columns(
            sites=pl.Series(sites)
        ),
        "s": sheet,
        "t": pl.DataFrame(
            [(name, drug, f"K{drug[4]}") for name, each in given.items() for drug in each],
            ["condition", "agent", "targets"],
            orient="row",
        ),
        "v": pl.DataFrame(
            {
                "condition": list(given),
                "viability": [1 - 0.5 * (drugs[0] in each) + generator.normal(0, 0.02) for each in given.values()],
            }
        ),
        "w": pl.DataFrame(doses, ["cell_line", "agent", "dose_um", "agent_2", "dose_2_um", "viability"], orient="row"),
        "p": pl.DataFrame({"enzyme": ["K0"] * 6 + ["K1"] * 5 + ["K2", "P00"], "site": [*sites, "P01_S1"]}),
    }
