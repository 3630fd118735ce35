"""Downloads of PhosphoSitePlus, OmniPath, SIGNOR and NetworKIN, as priors."""

import re
from collections.abc import Sequence

import polars as pl

from phosflow.tasks.core.cells import whole_number
from phosflow.tasks.core.identifiers import accession_in, organism_names
from phosflow.tasks.ingest.readers.grid import Grid, Header, vendor_header
from phosflow.tasks.ingest.readers.parsed import Layout, Parsed, keys_named
from phosflow.tasks.ingest.readers.priors import add_records, columns, keep

MODIFICATION_SIGNS = {"phosphorylation": "1", "dephosphorylation": "-1"}
PREDICTORS = ["NetworKIN", "MIMP"]
RESIDUES = {"Ser": "S", "Thr": "T", "Tyr": "Y", "His": "H"}
# KEA took NetworKIN's predictions in under the PubMed id of its paper.
NETWORKIN_PAPER = "17570479"
SIGNOR_HEADINGS = (
    "entitya typea ida databasea entityb typeb idb databaseb effect mechanism residue sequence tax_id cell_data "
    "tissue_data modulator_complex target_complex modificationa modaseq modificationb modbseq pmid direct"
)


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
        locus=("sub_chr_loc_hum",),
        source=("source",),
    )
    # In 2013 the organism stood under the heading of the chromosomal locus.
    n_organisms = {name: (records[name] == records["enzyme_organism"]).sum() for name in ("organism", "locus")}
    records = records.with_columns(organism=max(n_organisms, key=n_organisms.__getitem__)).with_columns(
        organism_names(pl.col("organism", "enzyme_organism")),
        enzyme=pl.coalesce("gene", "kinase"),
        substrate=pl.coalesce("substrate_gene", "substrate_accession"),
        residue=pl.col("place").str.head(1),
        position=pl.col("place").str.extract(r"^.(\d+)(-p)?$").cast(pl.Int64, strict=False),
        sign=pl.lit("1"),
        database=pl.col("source").fill_null("PhosphoSitePlus"),
        is_predicted=pl.col("source").str.contains_any(PREDICTORS, ascii_case_insensitive=True).cast(pl.String),
    )
    add_records(grid, parsed, records.with_columns(is_mixed=pl.col("organism").ne_missing(pl.col("enzyme_organism"))))


def _is_prediction() -> pl.Expr:
    """Whether each of a record's sources is a predictor, or is KEA and cites only NetworKIN."""
    papers = pl.col("references").str.split(";").list.filter(pl.element().str.contains(r"^(KEA:)?\d+$"))
    is_networkin = papers.list.eval(pl.element().str.strip_prefix("KEA:") == NETWORKIN_PAPER).list.all()
    is_networkin &= papers.list.len() > 0
    curators = pl.col("database").str.split(";").list.filter(~pl.element().str.contains_any(PREDICTORS))
    only_kea = curators.list.eval(pl.element() == "KEA").list.all()
    cites_no_other = pl.col("references").str.count_matches(";") == 0
    return (curators.list.len() == 0).fill_null(False) | (is_networkin & only_kea.fill_null(cites_no_other))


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
        references=("references",),
        organism=("ncbi_tax_id",),
    ).with_columns(
        enzyme=pl.coalesce("enzyme", "enzyme_accession"),
        substrate=pl.coalesce("substrate", "substrate_accession"),
        position=whole_number("position"),
        organism=organism_names(pl.col("organism")),
        is_predicted=_is_prediction().cast(pl.String),
    )
    add_records(grid, parsed, _phosphorylations(parsed, records))


def read_signor(grid: Grid, parsed: Parsed) -> None:
    """`EFFECT` is on the substrate's activity and not on the site, so the sign is the mechanism's.

    `TAX_ID` is the host of the experiment. The proteins are human whatever it says.
    """
    records = columns(
        grid,
        enzyme=("entitya",),
        enzyme_accession=("ida",),
        substrate=("entityb",),
        substrate_accession=("idb",),
        modification=("mechanism",),
        place=("residue",),
        direct=("direct",),
    ).with_columns(
        accession_in(pl.col("enzyme_accession", "substrate_accession")),
        residue=pl.col("place").str.head(3).str.to_titlecase().replace_strict(RESIDUES, default=None),
        position=pl.col("place").str.slice(3).cast(pl.Int64, strict=False),
        organism=pl.lit("human"),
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


def _is_signor_record(cells: Sequence[str]) -> bool:
    return any(re.fullmatch(r"signor_\d+", cell) for cell in cells[23:])


PHOSPHOSITEPLUS_KEYS = keys_named(
    ("gene", "gene_symb"),
    "kinase",
    "kin_acc_id",
    ("kin_organism", "kin_org"),
    ("sub_gene", "sub_gene_symb"),
    "sub_acc_id",
    ("sub_organism", "sub_org"),
    "sub_mod_rsd",
    "sub_chr_loc_hum",
    "source",
    "confidence",
)
OMNIPATH_KEYS = keys_named(
    "enzyme",
    "substrate",
    "enzyme_genesymbol",
    "substrate_genesymbol",
    "residue_type",
    "residue_offset",
    "modification",
    "sources",
    "references",
    "ncbi_tax_id",
    "confidence",
)
SIGNOR_KEYS = keys_named("entitya", "ida", "entityb", "idb", "mechanism", "residue", "direct", "confidence")
NETWORKIN_KEYS = keys_named(
    "id", "substrate", "substrate_name", "position", "sequence", "tree", "networkin_score", "confidence"
)
LAYOUTS = (
    Layout(
        "phosphositeplus",
        vendor_header("kin_acc_id", "sub_acc_id", "sub_mod_rsd"),
        read_phosphositeplus,
        PHOSPHOSITEPLUS_KEYS,
    ),
    Layout(
        "omnipath",
        vendor_header("enzyme", "substrate", "residue_type", "residue_offset", "modification"),
        read_omnipath,
        OMNIPATH_KEYS,
    ),
    Layout("signor", vendor_header("entitya", "entityb", "mechanism", "residue"), read_signor, SIGNOR_KEYS),
    Layout("signor", Header(None, _is_signor_record, headings=tuple(SIGNOR_HEADINGS.split())), read_signor),
    Layout("networkin", vendor_header("substrate", "networkin_score", "sequence"), read_networkin, NETWORKIN_KEYS),
)
