"""Hill fits beside a loop over SciPy's `curve_fit`, agreement with CurveCurator, and 100,000 curves."""

import sys
import tempfile
import warnings
from pathlib import Path

import numpy as np
import polars as pl
import yaml
from harness import SHARED, one_core, show, time_call, time_study
from scipy.optimize import curve_fit
from scipy.special import expit

from phosflow.models.drugs.dose_response import fit_curves, hill_curve
from phosflow.models.drugs.hill import HILL_BOUNDS, MARGIN


def peer_curve(log_dose, e0, e_inf, log_ec50, hill):
    return e_inf + (e0 - e_inf) * expit(hill * (log_ec50 - log_dose))


def peer_rss(dose, y, is_bounded=True):
    """One start, and the same bounds. Infinite where the fit fails."""
    with np.errstate(divide="ignore"):
        x = np.log(dose)
    first, last, floor, ceiling = x[dose > 0].min(), x.max(), min(y.min(), 0), 2 * max(y.max(), 1)
    bounds = (floor, floor, first - MARGIN, HILL_BOUNDS[0]), (ceiling, ceiling, last + MARGIN, HILL_BOUNDS[1])
    bounds = bounds if is_bounded else (-np.inf, np.inf)
    try:
        best, _ = curve_fit(peer_curve, x, y, (y[0], y[-1], (first + last) / 2, 1), bounds=bounds, check_finite=False)
    except RuntimeError:
        return np.inf
    return ((y - peer_curve(x, *best)) ** 2).sum()


def on_ctrp():
    rows = pl.read_csv(SHARED / "studies/ctrp/viability.csv", schema_overrides={"cell_line": pl.String}).drop_nulls()
    rows = rows.with_columns(Name=pl.format("{}_{}", "cell_line", "agent")).sort("Name", "dose_um")
    names = rows.group_by("Name", maintain_order=True).len()
    dose, y, offsets = rows["dose_um"].to_numpy(), rows["viability"].to_numpy(), np.append(0, names["len"].cum_sum())
    ours, curves = time_call(lambda: fit_curves(dose, y, offsets))
    pieces = list(zip(np.split(dose, offsets[1:-1]), np.split(y, offsets[1:-1]), strict=True))
    theirs, rss = time_call(lambda: np.array([peer_rss(*piece) for piece in pieces]), repeats=1)
    show(f"{names.height:,} CTRP curves: SciPy", theirs)
    show("  phosflow, with intervals and tests", ours)
    show("  times as fast (at least 20)", f"{theirs.cpu / ours.cpu:.0f}")
    free, _ = time_call(lambda: [peer_rss(*piece, is_bounded=False) for piece in pieces], repeats=1)
    show("  times as fast as SciPy without bounds", f"{free.cpu / ours.cpu:.0f}")
    ratio, is_fitted = curves.rss / rss, np.isfinite(rss)
    show(
        "  residual sum over SciPy's: in all, and at worst",
        f"{curves.rss[is_fitted].sum() / rss[is_fitted].sum():.4f}, {ratio.max():.4f}",
    )
    show(
        "  curves better by 0.1%, worse by 0.1%, and failed in SciPy",
        f"{(ratio < 0.999).sum()}, {(ratio > 1.001).sum()}, {(~is_fitted).sum()}",
    )
    if ratio.max() > 1.001:
        sys.exit("The residuals are worse than SciPy's.")

    reference = pl.read_csv(
        SHARED / "data/dose_response_ctrp/curves_40.0.txt", separator="\t", infer_schema_length=None
    )
    both = names.with_columns(is_responsive=curves.is_responsive(0.05, 0.2), ec50=curves.ec50).join(reference, "Name")
    falling, flat = (both.filter(pl.col("Curve Regulation") == call) for call in ("down", "not"))
    show(
        f"Responsive, of CurveCurator's {falling.height} falling curves (90% or more)",
        f"{falling['is_responsive'].mean():.1%}",
    )
    show("  median pEC50 gap (under 0.05)", f"{(6 - falling['ec50'].log10() - falling['pEC50']).abs().median():.4f}")
    show(f"Responsive, of its {flat.height} flat ones (under 10%)", f"{flat['is_responsive'].mean():.1%}")


def many_curves(folder, n=100_000):
    generator, doses = np.random.default_rng(0), np.append(0, 40 / 2.0 ** np.arange(16))
    e_inf, ec50, hill = generator.uniform((0, -2, 0.5), (1, 1.5, 3), (n, 3)).T[:, :, None]
    viability = hill_curve(doses, 1, e_inf, 10**ec50, hill) + generator.normal(0, 0.04, (n, len(doses)))
    curve = pl.int_range(pl.len()) // len(doses)
    pl.DataFrame({"dose_um": np.tile(doses, n), "viability": viability.ravel()}).with_columns(
        cell_line=pl.format("line{}", curve // 200), agent=pl.format("drug{}", curve % 200)
    ).write_parquet(folder / "screen.parquet")
    content = {
        "name": "screen",
        "datasets": {"data": {"viability": {"path": "screen.parquet", "scale": "fraction"}}},
        "analyses": {"curves": {"kind": "dose_response", "dataset": "data"}},
    }
    (folder / "screen.yaml").write_text(yaml.safe_dump(content))
    cost = time_study(folder / "screen.yaml", folder / "screen.duckdb")
    show(f"{n:,} curves of 17 points, from file to warehouse (under 1 GB)", cost)


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    with one_core(), tempfile.TemporaryDirectory() as scratch:
        on_ctrp()
        many_curves(Path(scratch))
