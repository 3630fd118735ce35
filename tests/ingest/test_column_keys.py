"""The keys of `columns` that the manual lists are the ones that the readers take."""

import re

import pytest

from phosflow.schemas.study import MeasurementsFile, PriorFile
from phosflow.tasks.core.units import plain
from phosflow.tasks.ingest.readers import LAYOUTS, read_file
from phosflow.tasks.ingest.readers.grid import Grid
from support.vendor_files import FILES, PRIORS

CASES = [
    *(("measurements", content) for content in FILES.values()),
    ("measurements", "feature,sample,value,sites\na,s,1,A_S1\n"),
    ("measurements", "feature,accession,s\nA_S1,P31749,1\n"),
    ("measurements", "Gene,Modified sequence,s\nA,VIEDNEyTAR,1\n"),
    ("measurements", "Name,Genes,Raw 1,Imputation N,pEC50,Curve Slope\nA,A,1,0,7,1\n"),
    ("contrasts", "feature,condition,log2_fc,adj_p\nA_S1,x,1,0.1\n"),
    ("samples", "sample,condition,time_min,batch\ns,x,1,b\n"),
    ("treatments", "condition,agent,dose,targets\nx,drug,1,A\n"),
    ("viability", "agent,dose_um,viability\ndrug,1,0.5\n"),
    ("plate_manifest", "plate,plate_map,hours\np,m,72\n"),
    ("prior", "enzyme,site,sign\nK,A_S1,1\n"),
    ("prior", "source,target,confidence\nK,A,1\n"),
    ("prior", PRIORS["phosphositeplus"].decode("cp1252").split("\n\n")[1]),
    *(("prior", PRIORS[name]) for name in ("omnipath", "signor", "networkin")),
]


def read(role, content, **options):
    parsed = read_file(
        content.encode(), role, (PriorFile if role == "prior" else MeasurementsFile)(path="-", **options)
    )
    return parsed.layout, [sheet.rows.drop("column", strict=False).rows() for sheet in parsed.sheets]


@pytest.mark.parametrize(("role", "content"), CASES, ids=range(len(CASES)))
def test_a_layout_lists_what_it_looks_for_and_each_key_maps_a_heading(role, content, monkeypatch):
    asked, take = set(), Grid.take
    monkeypatch.setattr(Grid, "take", lambda grid, *names: asked.add(names) or take(grid, *names))
    expected = read(role, content)
    keys = [key for layout in LAYOUTS[role] if layout.name == expected[0] for key in layout.keys]
    listed = {name for key in keys for name in (key.name, *key.aliases)} | {"window", "description", "dose_unit"}
    assert [names for names in asked if not listed & set(names)] == []

    header, rows = content.split("\n", 1)
    cells, columns = re.split(r"([,;\t])", header), {}
    for place, heading in enumerate(cells):
        if plain(heading) in {key.name for key in keys}:
            cells[place] = columns[plain(heading)] = f"mine {place}"
    assert columns and read(role, f"{''.join(cells)}\n{rows}", columns=columns) == expected
