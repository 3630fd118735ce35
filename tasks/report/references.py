"""The papers that the methods paragraph can cite. Each is listed if the paragraph names it."""

REFERENCES = {
    "Bliss 1939": "Ann. Appl. Biol. 26:585",
    "Ciaccio et al. 2015": "Integr. Biol. 7:776",
    "Friedman et al. 2010": "J. Stat. Softw. 33:1",
    "Gjerga et al. 2021": "J. Proteome Res. 20:2138",
    "Kosmidis et al.": "Functional aspects of the EGF-induced MAP kinase cascade",
    "Müller-Dott et al. 2025": "doi:10.1038/s41467-025-59779-y",
    "Raue et al. 2009": "Bioinformatics 25:1923",
    "Ritchie et al. 2015": "doi:10.1093/nar/gkv007",
    "Scrucca et al. 2016": "doi:10.32614/RJ-2016-021",
    "Terfve et al. 2015": "Nat. Commun. 6:8033",
    "Wold et al. 2001": "Chemometr. Intell. Lab. Syst. 58:109",
}


def cited_in(paragraph: str) -> list[str]:
    return [f"{key}, {where}" for key, where in REFERENCES.items() if key in paragraph]
