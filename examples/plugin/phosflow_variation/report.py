"""The section of the report, drawn from the stored rows."""

import polars as pl

from phosflow.tasks.report.charts import bars
from phosflow.tasks.report.run import Run
from phosflow.tasks.report.section import Section


def fill(section: Section, run: Run) -> None:
    rows = run["feature_variation"]
    medians = rows.group_by("condition").agg(pl.median("cv")).sort("cv", "condition", descending=True)
    condition, cv = medians.row(0)
    section.findings.append(f"The replicates of {condition} agree least, with a median CV of {cv:.0%}.")
    section.methods.append("Coefficients of variation (CV) were computed from the intensities within each condition.")
    section.ranked["feature_variation"] = rows.sort("cv", descending=True, maintain_order=True)
    section.draw("medians", "Variation among replicates", bars(medians, "condition", "cv", "Median CV"))
