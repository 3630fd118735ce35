"""Pathways and signatures."""

import polars as pl

from phosflow.tasks.analyses.kinases.score_map import draw_scores, strongest_first
from phosflow.tasks.report.run import Run
from phosflow.tasks.report.section import Section, counted, named

# MSigDB writes REACTOME_SIGNALING_BY_VEGF.
READABLE = (
    pl.col("gene_set").str.replace(r"^(REACTOME|KEGG|HALLMARK|GOBP|GO|WP|PID|BIOCARTA)_", "").str.replace_all("_", " ")
)


def fill(section: Section, run: Run) -> None:
    scores = section.ranked["enrichments"] = strongest_first(section, run["enrichments"])
    of_clusters = run.parameters["clusters"] is not None
    section.title = "Pathways of the clusters" if of_clusters else "Pathways"
    if scores.is_empty():
        section.findings.append("There are no clusters, so no set was tested.")
        return
    sides = {"Rising": pl.col("score") > 0, "Falling": pl.col("score") < 0}
    for place, ((collection,), rows) in enumerate(scores.partition_by("collection", as_dict=True).items()):
        changed = rows.filter(section.is_significant)
        for word, side in ({"Over-represented": sides["Rising"]} if of_clusters else sides).items():
            best = changed.filter(side).unique("gene_set", keep="first", maintain_order=True)
            if best.height:
                listed = [f"{name} (in {where})" for name, where in best.select(READABLE, "contrast").head(2).rows()]
                section.findings.append(f"{word} ({best.height:,} of the collection {collection}): {named(listed)}.")
        if changed.is_empty():
            section.findings.append(
                f"None of the {counted(rows['gene_set'].n_unique(), 'set')} of {collection} stands out."
            )
        draw_scores(
            section,
            f"sets_{place + 1}",
            f"Set scores: {collection}",
            rows,
            "gene_set",
            "sets",
            "n_members",
            "leading_members",
        )
    if scores.filter(section.is_significant).height:
        section.doubts.append(
            "Sets that share members rise and fall together. More phosphate on a pathway's proteins does not always "
            "mean more activity."
        )
    section.methods.append(
        "Sets were tested for over-representation in each cluster, against all that was measured, by a hypergeometric "
        "test that allows for each protein's number of sites."
        if of_clusters
        else "Sets were scored by the normal scores of their members' ranked changes, against all that was measured; "
        "in a set of genes each protein counts once."
    )
