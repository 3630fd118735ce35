"""The analyses that a drafted study's design supports."""

import json

import polars as pl

from phosflow.models.changes.comparisons import label_groups, plan_comparisons
from phosflow.models.changes.design import build_design
from phosflow.models.core.errors import ModelError
from phosflow.models.drugs.dose_response import MIN_DOSES, MIN_POINTS
from phosflow.schemas.errors import AnalysisError
from phosflow.schemas.inputs import (
    FEATURE_SITES,
    FEATURES,
    KINASE_MATRICES,
    ORTHOLOGUE_EDGES,
    PRIOR_EDGES,
    PROTEIN_SEQUENCES,
    SET_MEMBERS,
    TREATMENTS,
    VIABILITY,
)
from phosflow.tasks.commands.drafting.design import GuessedDesign
from phosflow.tasks.commands.drafting.recognition import Recognised
from phosflow.tasks.core.results import Results
from phosflow.tasks.core.units import DOSE_WORDS, plain
from phosflow.tasks.prepare.design import groups_of
from phosflow.tasks.prepare.doses import doses_in_names
from phosflow.tasks.prepare.matching import match_sites, same_sites
from phosflow.tasks.prepare.sequences import with_sequences
from phosflow.tasks.prepare.sites import feature_proteins
from phosflow.tasks.prepare.time_courses import MIN_TIMES

FEWEST_MEMBERS, FEWEST_FOR_RESPONSE, FEWEST_FOR_NETWORK, MOST_IN_NETWORK = 5, 8, 20, 3000


def _sites(data: dict[str, Recognised]) -> tuple[pl.DataFrame, pl.Series]:
    """The sites and the features."""
    source = data.get("measurements") or data["contrasts"]
    sites = pl.concat([source.table(FEATURE_SITES), *([data["sites"].table(FEATURE_SITES)] if "sites" in data else [])])
    if "fasta" in data and sites.height:
        sites = with_sequences(sites, data["fasta"].table(PROTEIN_SEQUENCES), Results())
    return sites, source.table(FEATURES)["feature"].unique()


def _covers(prior: Recognised, sites: pl.DataFrame) -> bool:
    records = pl.concat([prior.table(PRIOR_EDGES), prior.table(ORTHOLOGUE_EDGES)])
    if sites.is_empty() or records.is_empty():
        return False
    try:
        return match_sites(sites, records, Results(), may_be_few=bool(sites["window"].count())).height > 1
    except AnalysisError:
        return False


def _has_measured_set(sets: Recognised, sites: pl.DataFrame, features: pl.Series) -> bool:
    members, absent = sets.table(SET_MEMBERS), pl.lit(None, pl.String)
    is_site = pl.col("position").is_not_null() | pl.col("window").is_not_null()
    listed = members.filter(is_site).with_columns(site="member", organism=absent, applies_to=absent)
    names = feature_proteins(features, sites).select(
        pl.concat_list(pl.col("protein").str.to_uppercase(), "accession").explode()
    )
    is_measured = pl.col("member").is_in(same_sites(sites, listed)["site"].implode())
    is_measured |= ~is_site & pl.col("protein").str.to_uppercase().is_in(names.to_series().implode())
    return bool((members.filter(is_measured)["gene_set"].unique_counts() >= FEWEST_MEMBERS).any())


def _why_no_comparison(design: GuessedDesign) -> str | None:
    groups, batches = groups_of(design.samples), design.samples["batch"]
    is_adjusted = batches.n_unique() > 1 and not batches.has_nulls() and not design.reference
    try:
        comparisons = plan_comparisons(label_groups(groups), design.control, are_ratios=design.are_ratios)
        build_design(groups, comparisons, {"batch": batches.to_numpy()} if is_adjusted else None)
    except ModelError as error:
        return " ".join(str(error).split())
    return None


def _has_dose_series(design: GuessedDesign, treatments: pl.DataFrame) -> bool:
    stated = [cells for name, cells in design.columns.items() if plain(name).partition("_")[0] in DOSE_WORDS]
    doses = doses_in_names(design.samples["condition"])
    if treatments.height:
        alone = treatments.filter(pl.len().over("condition") == 1)
        doses = design.samples.join(alone, "condition", how="left", maintain_order="left").select(
            "agent", dose_um="dose"
        )
    elif stated:
        doses = stated[0].to_frame("dose_um").with_columns(agent=None)
    rows = (
        design.samples.hstack(doses)
        .drop_nulls("dose_um")
        .filter(~pl.col("dose_um").cast(pl.String).str.contains(r"^0(\.0)?$"))
    )
    sizes = rows.group_by("cell_line", "agent", "time_min").agg(n_doses=pl.col("dose_um").n_unique(), n=pl.len())
    n_controls = max(design.samples["condition"].eq(design.control or "").sum(), design.are_ratios)
    return (
        sizes.filter(pl.col("n_doses") + 1 >= MIN_DOSES, pl.col("n") + n_controls >= MIN_POINTS).height * n_controls > 0
    )


def _of_viability(data: dict[str, Recognised]) -> bool:
    """Whether the viability data hold a dose series."""
    if "plates" in data:
        return any("dose_um" in sheet.headings for sheet in data["plate_maps"].parsed.sheets)
    wells = data["viability"].table(VIABILITY).filter(pl.col("dose_um") > 0) if "viability" in data else None
    return wells is not None and wells.filter(pl.col("dose_um").n_unique().over("agent") + 1 >= MIN_POINTS).height > 0


def drafted_analyses(
    data: dict[str, Recognised], design: GuessedDesign | None, named: dict[str, Recognised]
) -> list[str]:
    """Lines of YAML. `named` holds the priors and the sets, by their names in the study."""
    lines = ["wells: {kind: plates, dataset: data}"] * ("plates" in data)
    changes, has_curves, priors, sets, prior = "data" * ("contrasts" in data), _of_viability(data), [], [], ""
    if design or changes:
        sites, features = _sites(data)
        priors = [name for name, each in named.items() if each.parsed.role == "prior" and _covers(each, sites)]
        sets = [
            name
            for name, each in named.items()
            if each.parsed.role == "gene_sets" and _has_measured_set(each, sites, features)
        ]
        matrices = [name for name, each in named.items() if each.table(KINASE_MATRICES).height]
        prior = "".join(f", {key}: {names[0]}" for key, names in (("prior", priors), ("matrices", matrices)) if names)
        idle = [
            name
            for name, each in named.items()
            if name not in (*priors, *sets, *matrices) and each.parsed.role != "ode_model"
        ]
        lines += [f"# {name} is not used, because it holds too few of the measured sites." for name in idle]
    if design:
        samples = design.samples
        treatments = (data.get("treatments") or data["measurements"]).table(TREATMENTS)
        has_doses = _has_dose_series(design, treatments)
        has_curves |= has_doses
        if samples.height > 2:
            lines.append("overview: {kind: explore, dataset: data}")
        if design.is_cohort and not design.control:
            lines += [f"patients: {{kind: kinase_activity, dataset: data{prior}}}"] * bool(priors)
            lines += [
                "# To test a column of the sample sheet, or to predict it, name it here:",
                "# effect: {kind: differential, dataset: data, effects: COLUMN}",
                "# outcome: {kind: response, dataset: data, phenotype: COLUMN}",
            ]
        elif reason := _why_no_comparison(design):
            lines.append(f"# No changes are estimated. {reason}")
        else:
            factors = f", factors: {json.dumps(design.factors, ensure_ascii=False)}" * bool(
                design.factors and not has_doses
            )
            lines.append(f"changes: {{kind: differential, dataset: data{factors}}}")
            changes = "changes"
    if changes:
        lines += [f"kinases: {{kind: kinase_activity, contrasts: {changes}{prior}}}"] * bool(priors)
        lines += [f"pathways: {{kind: enrichment, contrasts: {changes}, gene_sets: [{', '.join(sets)}]}}"] * bool(sets)
    if has_curves:
        known = [name for name, each in named.items() if design and each.table(PRIOR_EDGES)["site"].count()]
        lines.append(f"curves: {{kind: dose_response, dataset: data{f', prior: {known[0]}' if known else ''}}}")
    if not design:
        return lines
    if samples.filter(pl.col("time_min").drop_nulls().n_unique().over("series") >= MIN_TIMES).height:
        lines.append("groups: {kind: dynamic_clusters, dataset: data}")
        if behind := ", ".join(priors[:1] + sets):
            lines.append(f"group_sets: {{kind: enrichment, clusters: groups, gene_sets: [{behind}]}}")
    is_rich = treatments.height and samples["label"].n_unique() > 2
    is_rich = is_rich or (samples["label"].n_unique() >= FEWEST_FOR_NETWORK and not design.is_cohort)
    if is_rich and len(features) <= MOST_IN_NETWORK:
        lines.append("signalling: {kind: network, dataset: data}")
    if "viability" in data:
        rated = samples.filter(pl.col("condition").is_in(data["viability"].table(VIABILITY)["condition"].implode()))
        if rated["condition"].n_unique() >= FEWEST_FOR_RESPONSE and rated["cell_line"].n_unique() == 1:
            lines.append("survival: {kind: response, dataset: data}")
    return lines
