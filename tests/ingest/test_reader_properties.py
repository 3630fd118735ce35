"""Seeded properties of the readers: what is written is read back, and damage gives a message and no traceback."""

import gzip
import textwrap
from contextlib import suppress

import numpy as np
import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import sparse

from phosflow.schemas.errors import InputError
from phosflow.schemas.inputs import PETAB_PROBLEMS
from phosflow.schemas.study import TableFile
from phosflow.tasks.core import inputs, results
from phosflow.tasks.ingest.readers import read_file
from phosflow.tasks.ingest.readers.knowledge import read_fasta, read_gmt
from phosflow.tasks.ingest.readers.petab_problems import read_petab
from support.annotated import h5ad
from support.petab_problems import SMALL_PROBLEM
from support.small_study import wide

seeded = settings(max_examples=40, derandomize=True, deadline=None)
NAMES = st.from_regex(r"G[A-K]{2,5}", fullmatch=True)
ENDINGS = st.sampled_from(["\n", "\r\n", "\n\n"])
SAVED = st.sampled_from([str.encode, lambda text: text.encode("utf-16"), lambda text: gzip.compress(text.encode())])


@seeded
@given(
    st.dictionaries(NAMES, st.text("ACDEKSTY", min_size=1, max_size=90), min_size=1), st.integers(1, 80), ENDINGS, SAVED
)
def test_a_fasta_is_read_back(proteins, width, ending, save):
    lines = [
        line for name, letters in proteins.items() for line in (f">{name} GN={name}", *textwrap.wrap(letters, width))
    ]
    assert dict(read_fasta(save(ending.join(lines)), None).sheets[0].rows["gene", "sequence"].rows()) == proteins


@seeded
@given(st.dictionaries(NAMES, st.lists(NAMES, min_size=1), min_size=1), ENDINGS, SAVED)
def test_a_gmt_is_read_back(sets, ending, save):
    text = ending.join("\t".join([name, "about", *members, ""]) for name, members in sets.items())
    read = read_gmt(save(text), None).sheets[0].rows["gene_set", "member"].rows()
    assert sorted(read) == sorted({(name, each) for name, members in sets.items() for each in members})


def read_measurements(content):
    return read_file(content, "measurements", TableFile(path="m"))


@seeded
@given(
    st.integers(0, 2**32),
    st.integers(1, 5),
    st.integers(1, 5),
    st.sampled_from([np.asarray, sparse.csr_matrix, sparse.csc_matrix]),
)
def test_anndata_is_read_back(seed, n_samples, n_features, kind):
    values = np.random.default_rng(seed).choice([0, np.nan, 1.5, -2e9], (n_samples, n_features))
    read = read_measurements(h5ad(kind(values))).sheets[0].rows["value"].to_numpy()
    np.testing.assert_array_equal(read, values.ravel())


@seeded
@given(
    st.lists(
        st.lists(st.sampled_from(["", "NA", "nan", "1.234", "-7", "1e3", " 2", "007", "+.5"]), min_size=3, max_size=3),
        min_size=1,
    )
)
def test_cells_that_are_read_as_numbers_equal_those_read_as_text(rows):
    text = "feature,a,b,c\n" + "".join(f"0{n},{','.join(row)}\n" for n, row in enumerate(rows))
    plain, wordy = (
        read_measurements(f"{text}last,{cell},{cell},{cell}".encode()).sheets[0].rows for cell in ("", "n.d.")
    )
    assert plain["feature", "sample", "value"].rows() == wordy["feature", "sample", "value"].rows()


def read_problem(files):
    return read_petab(files["p.yaml"], lambda name: files.get(name, b""), None).results.tables[PETAB_PROBLEMS]


PROBLEM = {name: text.encode() for name, text in SMALL_PROBLEM.items()}
SOUND = {
    "fasta": (b">sp|P1|A_HUMAN Akt GN=AKT1\nMSDVAIVK\n>P2\nSTY*\n", lambda content: read_fasta(content, None)),
    "gmt": (b"one\tabout\tAKT1\tP1;S473-p;u\ntwo\t\tAAAAAAASAAAAAAA-p;d\n", lambda content: read_gmt(content, None)),
    "anndata": (h5ad(sparse.csr_matrix(np.eye(3))), read_measurements),
    **{
        name: (PROBLEM[name], lambda content, name=name: read_problem(PROBLEM | {name: content}))
        for name in ("p.yaml", "par.tsv", "obs.tsv", "mea.tsv")
    },
}


@pytest.mark.parametrize("kind", SOUND)
def test_a_damaged_file_is_read_or_refused_with_a_message(kind):
    (content, read), rng, n_read = SOUND[kind], np.random.default_rng(0), 0
    read(content)
    for _ in range(40):
        start = rng.integers(len(content))
        stray = bytes(rng.choice(list(b'\t\n\0";>-9e\xff'), rng.integers(3)).tolist())
        with suppress(InputError):
            read(content[:start] + stray + content[start + rng.choice([len(stray), 1, 9, len(content)]) :])
            n_read += 1
    assert 0 < n_read < 40


def test_a_long_table_gives_the_same_rows_when_it_goes_in_parts(lab, monkeypatch):
    values = np.exp2(np.random.default_rng(0).normal(20, 1, (300, 8))).round()
    values[::7, 2], values[::9, 5] = np.nan, 0
    table = wide(values)
    lab.write("m0.csv", table[:200])
    lab.write("m1.csv", table[200:])
    lab.write("whole.csv", table)
    lab.write("s.csv", pl.DataFrame({"sample": table.columns[1:], "condition": [*"ab"] * 4, "batch": [*"xxxxyyyy"]}))
    study = {
        "name": "s",
        "datasets": {
            name: {"measurements": path, "samples": "s.csv"}
            for name, path in {"one": "whole.csv", "two": "m?.csv"}.items()
        },
    }
    stored = []
    for n_rows in (10**6, 170):
        for module in (results, inputs):
            monkeypatch.setattr(module, "PART_ROWS", n_rows)
        lab.warehouse.unlink(missing_ok=True)
        lab.run(study)
        stored.append(
            [
                lab.sql(f"FROM latest.{name} ORDER BY ALL").rows()
                for name in ("measurements", "prepared_measurements", "validation_results")
            ]
        )
    assert stored[0] == stored[1] and len(stored[0][1]) == 2 * np.isfinite(values).sum()
