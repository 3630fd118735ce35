"""Drugs applied to a model and its mutants."""

import polars as pl

from phosflow.tasks.analyses.dynamics.model_report import BAND, describe_feature, describe_simulation, range_band
from phosflow.tasks.report.charts import PALETTE, layer, names, number, panels
from phosflow.tasks.report.run import Run
from phosflow.tasks.report.section import Section, first_groups, left_out, named
from phosflow.tasks.report.synergy_maps import draw_synergy_maps

MOST_DRUGS, LEAST_RESISTANCE = 12, 0.1


def fill(section: Section, run: Run) -> None:
    describe_simulation(section, run)
    effects, feature = run["drug_effects"], describe_feature(run)
    ranked = section.ranked["drug_effects"] = effects.sort(
        "inhibition", descending=True, nulls_last=True, maintain_order=True
    )
    section.methods.append(f"Drugs were applied to the model, and scored by their inhibition of {feature}.")
    section.doubts.append(
        "Virtual drugs act exactly as the study declares, so their effects are predictions of the model."
    )
    single = ranked.filter(pl.col("drug_2").is_null(), pl.col("dose") > 0).drop_nulls("inhibition")
    if (best := single.filter(mutant="wild_type").unique("drug", keep="first", maintain_order=True)).height:
        most = named(f"{drug} ({share:.0%})" for drug, share in best["drug", "inhibition"].rows())
        section.findings.append(f"In the model, the greatest inhibition of {feature} by each drug is: {most}.")
    resistant = single.filter(pl.col("resistance") >= LEAST_RESISTANCE).sort("resistance", descending=True)
    if (
        cases := resistant.select(pl.format("{} to {}", "mutant", "drug"))
        .to_series()
        .unique(maintain_order=True)
        .to_list()
    ):
        section.findings.append(
            f"Mutants that are at least {LEAST_RESISTANCE * 100:.0f} points less inhibited "
            f"at some dose: {named(cases)}."
        )
    if single.height:
        ends = ["inhibition_low", "inhibition_high"] if single["inhibition_low"].count() else []
        ordered = single.sort(pl.col("mutant") != "wild_type", maintain_order=True).select(
            "drug", "mutant", "dose", "inhibition", *ends
        )
        shown = first_groups(first_groups(ordered, "drug", MOST_DRUGS), "mutant", len(PALETTE))
        x = number("dose", "Dose (unit of the drug's constant)", {"format": "~g", "tickCount": 4}, type="log")
        y = number("inhibition", "Inhibition", {"format": ".0%"}, zero=True)
        lines = layer({"type": "line", "point": True}, tips=shown.columns, x=x, y=y, color=names("mutant", "Model"))
        section.draw(
            "inhibition",
            "Inhibition by dose",
            panels(shown, "drug", [range_band(lines, "inhibition"), lines] if ends else [lines], free="x"),
            BAND if ends else "",
            f"Of {feature}, against the same model untreated.",
            left_out(MOST_DRUGS, single["drug"].n_unique(), "drugs", "the strongest"),
            left_out(len(PALETTE), single["mutant"].n_unique(), "models", "the wild type and the most inhibited"),
        )
    if (pairs := effects.drop_nulls("bliss_excess")).height:
        section.methods.append("Pairs of virtual drugs were scored against independent action (Bliss 1939).")
        draw_synergy_maps(
            section, pairs.with_columns(pair=pl.format("{} + {} in {}", "drug", "drug_2", "mutant")), "its own unit"
        )
