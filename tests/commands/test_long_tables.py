"""Tables too long for the memory go a part at a time. With tiny parts, each command must give what it gives whole."""

import numpy as np
import openpyxl
import polars as pl
import pytest
from polars.testing import assert_frame_equal

from phosflow.tasks.commands import diff, exports
from phosflow.tasks.report import datasets, run
from phosflow.tasks.report.section import section_of
from phosflow.tasks.report.study import read_study
from phosflow.tasks.report.tables import listings_of
from support.phospho_study import FEATURES, baseline, study_of, write_wide


@pytest.fixture(scope="module")
def lab(module_lab):
    """Two runs, with other changes and other features."""
    for seed, n_features in ((0, 1000), (1, 950)):
        values, generator = baseline(9), np.random.default_rng(seed)
        values[:, 3:] += np.repeat(3 * (generator.random((1000, 2)) < 0.1), 3, axis=1)
        values[generator.random(values.shape) < 0.1] = np.nan
        study = study_of(module_lab, values, {"condition": ["ctrl"] * 3 + ["a"] * 3 + ["b"] * 3})
        write_wide(module_lab, "sites.csv", values[:n_features], FEATURES[:n_features])
        study["analyses"]["states"] = {"kind": "gmm", "contrasts": "changes"}
        module_lab.run(study)
    return module_lab


def stored(lab):
    return read_study(lab.warehouse, str(lab.folder / "study.yaml"))


@pytest.mark.parametrize(("analysis", "table"), [("changes", "differential_sites"), ("states", "gmm_scores")])
@pytest.mark.parametrize("n_rows", [300, 1800])
def test_a_section_says_the_same_and_keeps_the_leading_rows(lab, monkeypatch, analysis, table, n_rows):
    whole = section_of(stored(lab).runs[analysis])
    monkeypatch.setattr(run, "PART_ROWS", n_rows)
    parted = section_of(own := stored(lab).runs[analysis])
    assert (parted.findings, parted.figures) == (whole.findings, whole.figures)
    assert parted.ranked[table][:300].equals(whole.ranked[table][:300])
    assert (
        f"Shown: {n_rows:,} of {lab.count(f'latest.{table}'):,} rows" in listings_of(analysis, own, parted)[0].caption
    )


def test_of_too_many_values_those_of_changed_features_are_kept(lab, monkeypatch):
    monkeypatch.setattr(datasets, "MOST_VALUES", 9 * 100)
    values = datasets.dataset_listings(stored(lab), "data")[0]
    assert values.frame["feature"].n_unique() == 100
    assert set(values.frame["feature"]) < set(lab.result("differential_features").filter("is_changed")["feature"])
    assert values.frame.height + values.n_left_out == lab.count("latest.prepared_measurements")


@pytest.mark.parametrize("name", ["changes", "differential_sites"])
@pytest.mark.parametrize("suffix", ["csv", "parquet"])
def test_an_export_has_every_row_once(lab, monkeypatch, name, suffix):
    for module in (run, exports):
        monkeypatch.setattr(module, "PART_ROWS", 300)
    [path] = exports.export(lab.warehouse, name, lab.folder / f"parts.{suffix}", table="differential_sites")
    columns = ["feature", "contrast", "log2_fc", "presence"]
    written = getattr(pl, f"read_{suffix}")(path)
    assert_frame_equal(written[columns], lab.result("differential_sites")[columns], check_row_order=False)
    [path] = exports.export(lab.warehouse, "SELECT 1 AS n WHERE false", path)
    assert getattr(pl, f"read_{suffix}")(path).shape == (0, 1)


def test_a_sheet_of_sites_that_is_too_large_is_left_out(lab, monkeypatch):
    monkeypatch.setattr(exports, "MAX_SITE_CELLS", 5000)
    names = openpyxl.load_workbook(*exports.export(lab.warehouse, "changes", lab.folder / "a.xlsx")).sheetnames
    assert ("sites" in names, "differential_sites" in names) == (False, True)


def test_a_comparison_in_shares_lists_the_same(lab, monkeypatch):
    whole = diff.diff_runs(lab.warehouse, "changes", None, 7)[1]
    assert {"gained", "lost", "differential_sites"} <= {row[0] for row in whole}
    assert ("differential_sites", "rows in this run only", "100", "0") in whole
    monkeypatch.setattr(diff, "SHARE_ROWS", 300)
    assert diff.diff_runs(lab.warehouse, "changes", None, 7)[1] == whole
