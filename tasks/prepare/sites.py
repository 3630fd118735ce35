"""Which sites and proteins a dataset's features stand for."""

import polars as pl

from phosflow.models.core.arrays import Ints
from phosflow.schemas.errors import AnalysisError, suggest
from phosflow.schemas.inputs import FEATURE_SITES, PROTEIN_SEQUENCES
from phosflow.tasks.core.identifiers import first_listed
from phosflow.tasks.core.inputs import Inputs
from phosflow.tasks.core.results import Results
from phosflow.tasks.prepare.sequences import with_sequences


def measured_sites(inputs: Inputs, slot: str, features: pl.Series, results: Results) -> pl.DataFrame:
    """A dataset's `feature_sites`, with what its `SITE_ROLES` add."""
    sites = _mapped(inputs, slot, features, results)
    if inputs.has(slot, "fasta") and sites.height:
        return with_sequences(sites.sort(FEATURE_SITES.key), inputs.table(slot, PROTEIN_SEQUENCES), results)
    return sites


def feature_proteins(features: pl.Series, sites: pl.DataFrame) -> pl.DataFrame:
    """`feature`, `protein` and `accession`. Where no feature has a site, each is a protein of its own name."""
    if sites.is_empty():
        return features.to_frame("feature").with_columns(
            protein=first_listed(pl.col("feature")), accession=pl.lit(None, pl.String)
        )
    return sites.filter(pl.col("feature").is_in(features.implode())).select("feature", "protein", "accession").unique()


def _mapped(inputs: Inputs, slot: str, features: pl.Series, results: Results) -> pl.DataFrame:
    """Where the `sites` file lists a feature, that replaces what the data say."""
    own = inputs.table(slot, FEATURE_SITES)
    if not inputs.has(slot, "sites"):
        return own
    # R writes 4E-BP1 as X4E.BP1, so names are compared without punctuation, case and that X.
    loosely = pl.col("feature").str.replace(r"^X(\d)", "$1").str.to_lowercase().str.replace_all(r"[\W_]", "")
    listed = inputs.table(slot, FEATURE_SITES, role="sites")
    exact = listed.filter(pl.col("feature").is_in(features.implode()))
    others = features.filter(~features.is_in(exact["feature"].implode())).to_frame("feature")
    alike = others.with_columns(key=loosely).join(listed.with_columns(key=loosely).drop("feature"), "key").drop("key")
    mapped = pl.concat([exact, alike]).sort(pl.all()).unique(FEATURE_SITES.key, keep="first", maintain_order=True)
    if mapped.is_empty():
        raise AnalysisError(
            f"The `sites` file names no feature of the data. Its names look like {listed['feature'][0]!r}, and "
            f"those of the data like {features[0]!r}."
        )
    results.note(f"features that the `sites` file maps, of {len(features):,}", mapped["feature"].n_unique())
    return pl.concat([mapped, own.join(mapped, "feature", how="anti")])


def features_named(name: str, nodes: pl.Series, sites: pl.DataFrame) -> list[str]:
    """The node of that name, and those on a site or protein of that name. `sites`: rows of `feature_sites`."""
    known = sites.filter(pl.col("feature").is_in(nodes.implode()))
    on_it = known.filter(pl.any_horizontal(pl.col("site", "protein", "accession") == name))["feature"]
    if found := sorted({*on_it, *nodes.filter(nodes == name)}):
        return found
    raise AnalysisError(
        f"The driver {name!r} is not a feature, site or protein that was measured and kept. "
        f"{suggest(name, sorted({*nodes, *known['protein']}))}"
    )


def protein_rows(features: pl.Series, sites: pl.DataFrame, proteins: pl.Series) -> Ints:
    """Each feature's row among the proteins, or -1: by accession, else by name, else by its own name."""
    members = (
        pl.DataFrame({"name": proteins.str.split(";")})
        .with_row_index("row")
        .with_columns(size=pl.col("name").list.len())
        .explode("name")
        .with_columns(pl.col("name").str.strip_chars())
    )
    names = pl.concat(
        [
            sites.select("feature", name="accession", rank=0),
            sites.select("feature", name="protein", rank=1),
            features.to_frame("feature").with_columns(name="feature", rank=2),
        ]
    )
    best = names.join(members, "name").sort("rank", "size", "row").unique("feature", keep="first")
    if best.is_empty():
        example = sites["protein"][0] if sites.height else features[0]
        raise AnalysisError(
            f"No feature's protein is in `proteins`. The sites' proteins look like {example!r}, and those in "
            f"`proteins` like {proteins[0]!r}. Use the same names or accessions in both, or set "
            "`correct_for_proteins: false`."
        )
    rows = features.to_frame("feature").join(best, "feature", how="left", maintain_order="left")["row"]
    return rows.cast(pl.Int64).fill_null(-1).to_numpy()
