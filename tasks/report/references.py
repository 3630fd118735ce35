"""The papers that the methods paragraph can cite. Each is listed if the paragraph names it."""

REFERENCES = {
    "Bliss 1939": "Ann. Appl. Biol. 26:585",
    "Ciaccio et al. 2015": "Integr. Biol. 7:776",
    "Friedman et al. 2010": "J. Stat. Softw. 33:1",
    "Gjerga et al. 2021": "J. Proteome Res. 20:2138",
    "Greenfield et al. 2010": "PLoS ONE 5:e13397",
    "Haury et al. 2012": "BMC Syst. Biol. 6:145",
    "Hennig 2007": "Comput. Stat. Data Anal. 52:258",
    "Huynh-Thu et al. 2010": "PLoS ONE 5:e12776",
    "John et al. 2020": "Sci. Rep. 10:1816",
    "Kosmidis et al. 2014": "PLoS ONE 9(11):e111612",
    "Meila 2007": "J. Multivar. Anal. 98:873",
    "Monti et al. 2003": "Mach. Learn. 52:91",
    "Müller-Dott et al. 2025": "doi:10.1038/s41467-025-59779-y",
    "Pavan and Pelillo 2007": "IEEE Trans. Pattern Anal. Mach. Intell. 29:167",
    "Ritchie et al. 2015": "doi:10.1093/nar/gkv007",
    "Scrucca et al. 2016": "doi:10.32614/RJ-2016-021",
    "Steinebach 2023": "BIT Numer. Math. 63:27",
    "Terfve et al. 2015": "Nat. Commun. 6:8033",
    "Welsh et al. 2023": "Bioinformatics 39:btac770",
    "Wold et al. 2001": "Chemometr. Intell. Lab. Syst. 58:109",
}


def cited_in(paragraph: str) -> list[str]:
    return [f"{key}, {where}" for key, where in REFERENCES.items() if key in paragraph]
