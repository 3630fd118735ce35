"""The organisms that have a short name, and the ways in which files spell them."""

TAXA = {"human": "9606", "mouse": "10090", "rat": "10116"}
SPELLINGS = {taxon: name for name, taxon in TAXA.items()} | {
    "homo sapiens": "human",
    "mus musculus": "mouse",
    "rattus norvegicus": "rat",
    "danio rerio": "zebrafish",
    "danre": "zebrafish",
    "7955": "zebrafish",
    "saccharomyces cerevisiae": "yeast",
    "559292": "yeast",
    "drosophila melanogaster": "fruit fly",
    "drome": "fruit fly",
    "7227": "fruit fly",
}
KNOWN = frozenset(SPELLINGS.values())


def organism_name(spelling: str) -> str:
    plain = spelling.strip().casefold()
    return SPELLINGS.get(plain, plain)
