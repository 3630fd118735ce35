"""A study of 50,000 sites: the time to write its report, the size of the page, and the time to open it."""

import re
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import polars as pl
import yaml
from harness import PHOSFLOW, show, time_command, time_study

sys.path.insert(0, str(Path(__file__).resolve().parents[1] / "tests"))
from support.browser import CHROMIUM, chromium, look_up, opened

SITES, DRUGS, REPLICATES, KINASES = 50_000, 7, 3, 200


def write_study(folder):
    """Each drug moves the substrates of a few kinases. A tenth of the values are missing."""
    rng = np.random.default_rng(0)
    sites = [f"PROTEIN{index // 5}_S{index % 5 * 100 + 17}" for index in range(SITES)]
    kinase = rng.integers(KINASES, size=SITES)
    activity = rng.normal(0, 2, (KINASES, DRUGS + 1)) * (rng.random((KINASES, DRUGS + 1)) < 0.05)
    activity[:, 0] = 0
    effects = np.repeat(activity[kinase] * rng.uniform(0.3, 1.5, (SITES, 1)), REPLICATES, axis=1)
    values = rng.normal(22, 2, (SITES, 1)) + effects + rng.normal(0, 0.3, effects.shape)
    values[rng.random(values.shape) < 0.1] = np.nan
    samples = [f"s{index}" for index in range(values.shape[1])]
    conditions = np.repeat(["DMSO", *(f"drug{index}" for index in range(DRUGS))], REPLICATES)
    wide = pl.DataFrame({"feature": sites} | dict(zip(samples, values.T, strict=True)))
    wide.fill_nan(None).write_parquet(folder / "sites.parquet")
    pl.DataFrame({"sample": samples, "condition": conditions}).write_csv(folder / "samples.csv")
    pl.DataFrame({"enzyme": [f"KINASE{each}" for each in kinase], "site": sites})[::10].write_csv(folder / "prior.csv")
    dataset = {"measurements": {"path": "sites.parquet", "scale": "log2"}, "samples": "samples.csv", "control": "DMSO"}
    analyses = {
        "overview": {"kind": "explore", "dataset": "screen"},
        "changes": {"kind": "differential", "dataset": "screen"},
        "states": {"kind": "gmm", "contrasts": "changes"},
        "activity": {"kind": "kinase_activity", "contrasts": "changes", "prior": "kinases"},
    }
    study = {"name": "simulated_large", "datasets": {"screen": dataset}, "priors": {"kinases": "prior.csv"}}
    (folder / "study.yaml").write_text(yaml.safe_dump(study | {"analyses": analyses}, sort_keys=False))
    return folder / "study.yaml"


def main():
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        study, warehouse, report = write_study(folder), folder / "warehouse.duckdb", folder / "report.html"
        time_study(study, warehouse)
        cost, _ = time_command(PHOSFLOW, "report", study, "--output", report, "--warehouse", warehouse)
        show(f"phosflow report, {SITES:,} sites in {DRUGS} comparisons", cost)
        show("Size of the page (target: under 15 MB)", f"{report.stat().st_size / 1e6:.1f} MB")
        if not CHROMIUM:
            show("Time to open", "skipped: chromium is not on the PATH")
            return
        with chromium() as browser:
            start = time.perf_counter()
            with opened(browser, report, "td") as page:
                show("Open, with the text and tables (target: 2 s)", f"{time.perf_counter() - start:.2f} s")
                page.wait_for_selector("body[data-drawn]")
                show(
                    f"Open, with all {page.locator('figure').count()} figures drawn",
                    f"{time.perf_counter() - start:.2f} s",
                )
                for name in ("PROTEIN9999_S417", "PROTEIN5000", "KINASE7"):
                    start = time.perf_counter()
                    n_figures = look_up(page, name).locator("figure").count()
                    show(
                        f"Look up {name}, with {n_figures} figures (target: 0.3 s)",
                        f"{time.perf_counter() - start:.2f} s",
                    )
                show(
                    "Tables that were cut", page.locator("summary", has_text=re.compile(r"\d of \d")).all_inner_texts()
                )


if __name__ == "__main__":
    main()
