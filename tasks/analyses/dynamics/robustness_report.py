"""How far the grouping moves when the rate constants do."""

import polars as pl

from phosflow.tasks.analyses.dynamics.model_report import describe_simulation
from phosflow.tasks.report.charts import BLUE, GREY, chart, colours, number
from phosflow.tasks.report.run import Run
from phosflow.tasks.report.section import Section


def fill(section: Section, run: Run) -> None:
    describe_simulation(section, run)
    levels = section.ranked["noise_robustness"] = run["noise_robustness"].sort("noise")
    section.methods.append(
        f"Rate constants were perturbed in {run.parameters['draws']:,} draws at each level of noise, and each "
        "grouping compared with the unperturbed one by the variation of information "
        "(Meila 2007; after Kosmidis et al. 2014)."
    )
    if levels.is_empty():
        return
    section.findings.append(
        (
            "With {noise:.0%} noise on the rate constants, the grouping moves by {vi_mean:.2f} nats. A random "
            "grouping would differ by {vi_shuffled:.2f}."
        ).format(**levels.row(-1, named=True))
    )
    lines = levels.select("noise", perturbed="vi_mean", random="vi_shuffled").unpivot(
        index="noise", variable_name="grouping", value_name="vi"
    )
    mean, sd = pl.col("vi_mean"), pl.col("vi_sd").fill_null(0)
    spread = levels.select("noise", vi=(mean - sd).clip(0), high=mean + sd)
    x = number("noise", "Noise on each constant (s.d.)", {"format": ".0%"}, zero=True)
    y = number("vi", "Variation of information (nats)", zero=True)
    colour = colours("grouping", "Grouping", {"perturbed": BLUE, "random": GREY})
    layers = [
        chart(spread, "rule", x=x, y=y, y2={"field": "high"}),
        chart(lines, {"type": "line", "point": True}, x=x, y=y, color=colour),
    ]
    caption = "Distance from the grouping without noise: the mean and standard deviation of the draws."
    section.draw("robustness", "Robustness of the groups", {"layer": layers}, caption)
