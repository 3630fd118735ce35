"""Downloads of PhosphoSitePlus, OmniPath, SIGNOR and NetworKIN, and SIF files, as priors."""

import polars as pl

from phosflow.tasks.core.cells import whole_number
from phosflow.tasks.core.identifiers import accession_in, organism_names
from phosflow.tasks.ingest.readers.grid import Grid, Header, vendor_header
from phosflow.tasks.ingest.readers.parsed import Layout, Parsed
from phosflow.tasks.ingest.readers.priors import add_pairs, add_records, columns, keep

MODIFICATION_SIGNS = {"phosphorylation": "1", "dephosphorylation": "-1"}
PREDICTORS = ["NetworKIN", "MIMP"]
RESIDUES = {"Ser": "S", "Thr": "T", "Tyr": "Y", "His": "H"}
RELATION_SIGNS = {"activates": "1", "inhibits": "-1"}
RELATION_SIGNS |= MODIFICATION_SIGNS | {"phosphorylates": "1", "dephosphorylates": "-1"}
UNSIGNED_RELATIONS = ("pp", "pd", "interacts_with", "controls_phosphorylation_of")


def _phosphorylations(parsed: Parsed, records: pl.DataFrame) -> pl.DataFrame:
    records = records.with_columns(
        sign=pl.col("modification").str.to_lowercase().replace_strict(MODIFICATION_SIGNS, default=None)
    )
    return keep(parsed, records, pl.col("sign").is_not_null(), "another kind of modification or interaction")


def read_phosphositeplus(grid: Grid, parsed: Parsed) -> None:
    records = columns(
        grid,
        gene=("gene", "gene_symb"),
        kinase=("kinase",),
        enzyme_accession=("kin_acc_id",),
        enzyme_organism=("kin_organism", "kin_org"),
        substrate_gene=("sub_gene", "sub_gene_symb"),
        substrate_accession=("sub_acc_id",),
        organism=("sub_organism", "sub_org"),
        place=("sub_mod_rsd",),
    ).with_columns(
        organism_names(pl.col("organism", "enzyme_organism")),
        enzyme=pl.coalesce("gene", "kinase"),
        substrate=pl.coalesce("substrate_gene", "substrate_accession"),
        residue=pl.col("place").str.head(1),
        position=pl.col("place").str.extract(r"^.(\d+)(-p)?$").cast(pl.Int64, strict=False),
        sign=pl.lit("1"),
        database=pl.lit("PhosphoSitePlus"),
    )
    records = keep(
        parsed, records, pl.col("organism") == pl.col("enzyme_organism"), "kinase and substrate from two organisms"
    )
    add_records(grid, parsed, records)


def read_omnipath(grid: Grid, parsed: Parsed) -> None:
    records = columns(
        grid,
        enzyme_accession=("enzyme",),
        substrate_accession=("substrate",),
        enzyme=("enzyme_genesymbol",),
        substrate=("substrate_genesymbol",),
        residue=("residue_type",),
        position=("residue_offset",),
        modification=("modification",),
        database=("sources",),
        organism=("ncbi_tax_id",),
    ).with_columns(
        enzyme=pl.coalesce("enzyme", "enzyme_accession"),
        substrate=pl.coalesce("substrate", "substrate_accession"),
        position=whole_number("position"),
        organism=organism_names(pl.col("organism")),
        is_predicted=pl.col("database")
        .str.split(";")
        .list.eval(pl.element().str.contains_any(PREDICTORS))
        .list.all()
        .cast(pl.String),
    )
    add_records(grid, parsed, _phosphorylations(parsed, records))


def read_signor(grid: Grid, parsed: Parsed) -> None:
    """`EFFECT` is on the substrate's activity and not on the site, so the sign is the mechanism's."""
    records = columns(
        grid,
        enzyme=("entitya",),
        enzyme_accession=("ida",),
        substrate=("entityb",),
        substrate_accession=("idb",),
        modification=("mechanism",),
        place=("residue",),
        organism=("tax_id",),
        direct=("direct",),
    ).with_columns(
        accession_in(pl.col("enzyme_accession", "substrate_accession")),
        residue=pl.col("place").str.head(3).str.to_titlecase().replace_strict(RESIDUES, default=None),
        position=pl.col("place").str.slice(3).cast(pl.Int64, strict=False),
        organism=organism_names(pl.col("organism")),
        database=pl.lit("SIGNOR"),
    )
    is_direct = ~pl.col("direct").str.to_lowercase().is_in(["no", "f", "false"]).fill_null(False)
    add_records(grid, parsed, keep(parsed, _phosphorylations(parsed, records), is_direct, "an indirect effect"))


def read_networkin(grid: Grid, parsed: Parsed) -> None:
    records = columns(
        grid,
        enzyme=("id",),
        entry=("substrate",),
        name=("substrate_name",),
        position=("position",),
        window=("sequence",),
        tree=("tree",),
    ).with_columns(
        substrate=pl.coalesce("name", pl.col("entry").str.extract(r"^(\S+)")),
        substrate_accession=accession_in(pl.col("entry")),
        residue=pl.col("window").str.extract(r"([sty])").str.to_uppercase(),
        position=whole_number("position"),
        sign=pl.col("tree").fill_null("KIN").replace_strict({"KIN": "1", "PTP": "-1"}, default=None),
        is_predicted=pl.lit("true"),
        database=pl.lit("NetworKIN"),
    )
    add_records(
        grid, parsed, keep(parsed, records, pl.col("sign").is_not_null(), "a binding domain in place of an enzyme")
    )


def read_sif(grid: Grid, parsed: Parsed) -> None:
    """A line is a source, a relation and any number of targets."""
    grid.taken.update(range(len(grid.headings)))
    cells = grid.cells.cast({str(index): pl.String for index in range(len(grid.headings))})
    relation = pl.col("1").str.to_lowercase()
    records = cells.select(
        "row",
        enzyme="0",
        sign=pl.when(relation.str.contains(r"\d"))
        .then(relation)
        .otherwise(relation.replace_strict(RELATION_SIGNS, default=None)),
        target=pl.concat_list(pl.exclude("row", "0", "1")).list.drop_nulls(),
    )
    add_pairs(grid, parsed, records.explode("target", empty_as_null=True))


SIF = Header(
    "lines of SIF",
    lambda cells: (
        len(cells) > 2 and bool(cells[0]) and any(cells[2:]) and cells[1] in ("1", *RELATION_SIGNS, *UNSIGNED_RELATIONS)
    ),
    headings=("source", "relation", "target"),
)
LAYOUTS = (
    Layout("phosphositeplus", vendor_header("kin_acc_id", "sub_acc_id", "sub_mod_rsd"), read_phosphositeplus),
    Layout(
        "omnipath",
        vendor_header("enzyme", "substrate", "residue_type", "residue_offset", "modification"),
        read_omnipath,
    ),
    Layout("signor", vendor_header("entitya", "entityb", "mechanism", "residue"), read_signor),
    Layout("networkin", vendor_header("substrate", "networkin_score", "sequence"), read_networkin),
)
SIF_LAYOUT = Layout("sif", SIF, read_sif)
