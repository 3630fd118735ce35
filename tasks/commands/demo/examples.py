"""The simulated files of the guides, laid out as a lab would hold them. Each docstring says what was planted."""

from collections.abc import Callable
from itertools import product

import numpy as np
from scipy.integrate import solve_ivp

from phosflow.models.core.arrays import Floats
from phosflow.tasks.commands.demo.files import screen_files
from phosflow.tasks.commands.demo.proteome import SITES, intensities, measure, prior_and_pathways, site_table
from phosflow.tasks.core.text import as_csv

Files = dict[str, str]
MAXQUANT = ("Protein", "Gene names", "Amino acid", "Position", "Localization prob", "Sequence window", "Reverse")
CASCADE = """\
// A receptor activates MEK, and MEK activates ERK. Time is in minutes.
model cascade
  receptor_on:  Receptor -> pReceptor; k_bind * EGF * Receptor
  receptor_off: pReceptor -> ; k_internalise * pReceptor
  mek_on:       MEK -> pMEK; k_mek * pReceptor * MEK
  mek_off:      pMEK -> MEK; k_mek_off * pMEK
  erk_on:       ERK -> pERK; k_erk * pMEK * ERK
  erk_off:      pERK -> ERK; k_erk_off * pERK

  Receptor = 1; pReceptor = 0; MEK = 1; pMEK = 0; ERK = 1; pERK = 0; EGF = 0
  k_bind = 0.1; k_internalise = 0.05; k_mek = 0.5; k_mek_off = 0.5; k_erk = 1; k_erk_off = 0.5
end
"""


def two_groups() -> Files:
    """An AKT inhibitor lowers AKT1 and RPS6KB1 below it, and raises MAPK1."""
    generator, treated = np.random.default_rng(1), np.repeat([0, 1], 4)
    logs = measure(generator, {"AKT1": -2.5 * treated, "RPS6KB1": -1.3 * treated, "MAPK1": 0.9 * treated}, 8)
    placed = generator.beta(8, 0.5, len(SITES)).round(3).tolist()
    rows = [
        [site.gene, site.gene, site.residue, site.position, probability, site.window, "", *intensities(row)]
        for site, probability, row in zip(SITES, placed, logs, strict=True)
    ]
    rows += [[f"REV__{row[0]}", "", *row[2:6], "+", *row[7:]] for row in rows[:3]]
    samples = [f"Intensity {name}_{number}" for name in ("DMSO", "AKTi") for number in range(1, 5)]
    table = as_csv([*MAXQUANT, *samples], [[0 if cell is None else cell for cell in row] for row in rows])
    return {"Phospho (STY)Sites.txt": table.replace(",", "\t")} | prior_and_pathways()


def time_course() -> Files:
    """Under insulin INSR peaks at once, AKT1 rises and stays, RPS6KB1 follows late, and PRKACA falls."""
    design = list(product((0, 1, 2, 5, 10, 20, 40), (1, 2, 3)))
    minutes = np.array([time for time, _ in design])
    activities = {
        "INSR": 3 * (np.exp(-minutes / 4) - np.exp(-minutes / 0.3)),
        "AKT1": 2 * (1 - np.exp(-minutes / 1.2)),
        "RPS6KB1": 2 * minutes**3 / (minutes**3 + 16**3),
        "PRKACA": -1.5 * (1 - np.exp(-minutes / 5)),
    }
    samples = [f"insulin_{time}min_rep{number}" for time, number in design]
    logs = measure(np.random.default_rng(2), activities, len(design))
    return {"sites.csv": site_table(samples, logs)} | prior_and_pathways()


def tmt_plexes() -> Files:
    """EGF raises MAPK1 in both genotypes, and AKT1 only in the wild type. Each plex shifts each site."""
    generator, names = np.random.default_rng(3), ["WT_DMSO", "WT_EGF", "KO_DMSO", "KO_EGF"]
    logs = measure(generator, {"MAPK1": [0, 1.5, 0, 1.5] * 3, "AKT1": [0, 1.5, 0, 0] * 3}, 12, noise=0.15)
    files = {}
    for number, plex in enumerate(np.hsplit(logs, 3), 1):
        plex = plex + generator.normal(0, 0.8, (len(SITES), 1))
        plex[generator.random(len(SITES)) < 0.08] = 0
        files[f"plex_{number}.csv"] = site_table(names, plex)
    return files | {"kinases.csv": prior_and_pathways()["kinases.csv"]}


def dose_series() -> Files:
    """A drug inhibits ABL1 at 10 nM, SRC at 100 nM and MAPK1 at 1 uM. Viability falls at 15 nM."""
    generator, doses = np.random.default_rng(4), np.repeat([0, 1, 3, 10, 30, 100, 300, 1000, 3000, 10000], 2)
    ec50s = {"ABL1": 10, "SRC": 100, "MAPK1": 1000}
    logs = measure(generator, {name: np.log2(0.15 + 0.85 / (1 + doses / ec50)) for name, ec50 in ec50s.items()}, 20)
    names = [f"{f'drug_{dose}nM' if dose else 'DMSO'}_rep{1 + index % 2}" for index, dose in enumerate(doses)]
    alive = 0.1 + 0.9 / (1 + doses / 15) + generator.normal(0, 0.03, len(doses))
    wells = [("drug", int(dose) / 1000, round(100 * value)) for dose, value in zip(doses, alive, strict=True)]
    return {
        "sites.csv": site_table(names, logs),
        "viability.csv": as_csv(["agent", "dose_um", "viability"], wells),
        "kinases.csv": prior_and_pathways()["kinases.csv"],
    }


def cohort() -> Files:
    """A third of the tumours have active AKT1, RPS6KB1 and MAPK1. CDK1 rises with the grade, and nothing with age."""
    generator, n_patients = np.random.default_rng(5), 45
    is_active, grades = generator.permutation(n_patients) < 15, generator.integers(1, 4, n_patients)
    activities = dict.fromkeys(("AKT1", "RPS6KB1", "MAPK1"), 2.0 * is_active) | {"CDK1": 0.6 * (grades - 2)}
    names = [f"T{number}" for number in 1000 + generator.choice(9000, n_patients, replace=False)]
    rows = zip(names, grades.tolist(), generator.integers(40, 85, n_patients).tolist(), strict=True)
    return {
        "sites.csv": site_table(names, measure(generator, activities, n_patients, noise=0.5)),
        "clinical.csv": as_csv(["Tumour", "Grade", "Age"], list(rows)),
        "kinases.csv": prior_and_pathways()["kinases.csv"],
    }


def drug_screen() -> Files:
    """The demo's screen, in which a substrate of MAPK1 sets viability."""
    files = screen_files()
    names = ("measurements.csv", "samples.csv", "treatments.csv", "viability.csv", "prior.csv")
    return {name: files[name] for name in names}


def model_fit() -> Files:
    """The cascade with k_internalise 0.2, k_mek 2 and k_erk_off 0.15, and an inhibitor of k_erk with an IC50 of 0.1."""

    def rates(_: float, state: Floats, k_erk: float) -> list[float]:
        free, receptor, mek, erk = state
        changes = [free - 0.2 * receptor, 2 * receptor * (1 - mek) - 0.5 * mek, k_erk * mek * (1 - erk) - 0.15 * erk]
        return [-free, *changes]

    generator, times, samples, columns = np.random.default_rng(7), (0, 1, 2, 5, 10, 15, 20, 30), [], []
    for condition, k_erk in (("EGF", 1), ("EGF+MEKi", 1 / 11)):
        courses = solve_ivp(rates, (0, times[-1]), [1, 0, 0, 0], t_eval=times, args=(k_erk,), rtol=1e-8).y[1:]
        for (index, time), number in product(enumerate(times), (1, 2, 3)):
            samples.append((f"{condition}_{time}min_rep{number}", condition, time))
            columns.append((20_000 * (0.05 + courses[:, index]) * generator.lognormal(0, 0.1, 3)).round(-1).tolist())
    features = ("EGFR_Y1068", "MAP2K1_S218", "MAPK1_T185")
    rows = [[feature, *map(int, values)] for feature, *values in zip(features, *columns, strict=True)]
    agents = [("EGF", "EGF", 10), ("EGF+MEKi", "EGF", 10), ("EGF+MEKi", "MEKi", 1)]
    return {
        "blots.csv": as_csv(["feature", *(sample[0] for sample in samples)], rows),
        "samples.csv": as_csv(["sample", "condition", "time_min"], samples),
        "treatments.csv": as_csv(["condition", "agent", "dose"], agents),
        "cascade.ant": CASCADE,
    }


EXAMPLES: dict[str, Callable[[], Files]] = {
    each.__name__.replace("_", "-"): each
    for each in (two_groups, time_course, tmt_plexes, dose_series, cohort, drug_screen, model_fit)
}
