"""Find the features that a study means by a driver's name."""

import polars as pl

from phosflow.schemas.errors import AnalysisError, suggest


def driver_features(name: str, nodes: pl.Series, sites: pl.DataFrame) -> list[str]:
    """The node of that name, and those on a site or protein of that name. `sites`: rows of `feature_sites`."""
    known = sites.filter(pl.col("feature").is_in(nodes.implode()))
    on_it = known.filter(pl.any_horizontal(pl.col("site", "protein", "accession") == name))["feature"]
    if found := sorted({*on_it, *nodes.filter(nodes == name)}):
        return found
    raise AnalysisError(
        f"The driver {name!r} is no feature, site or protein that was measured and kept. "
        f"{suggest(name, sorted({*nodes, *known['protein']}))}"
    )
