"""AnnData's `.h5ad`, as the two tables that it stands for: the measurements and their sample sheet."""

import io
from dataclasses import dataclass

import numpy as np
import polars as pl

from phosflow.schemas.errors import InputError
from phosflow.tasks.core.units import plain
from phosflow.tasks.ingest.readers.formats import MAX_CELLS
from phosflow.tasks.ingest.readers.grid import WINDOWS

HDF5_START = b"\x89HDF"
ANNOTATIONS = ("sites", "site", "accession", "peptide", *WINDOWS)


@dataclass(frozen=True)
class Annotated:
    """The tables are Parquet files."""

    measurements: bytes
    sheet: bytes | None
    scale: str | None


def _parquet(frame: pl.DataFrame) -> bytes:
    frame.write_parquet(file := io.BytesIO(), compression="uncompressed")
    return file.getvalue()


def unpack_anndata(content: bytes) -> Annotated:
    import h5py
    from anndata.io import read_elem

    try:
        with h5py.File(io.BytesIO(content)) as file:
            shape = file["X"].attrs["shape"] if "shape" in file["X"].attrs else file["X"].shape
            if int(shape[0]) * int(shape[1]) > MAX_CELLS:
                raise InputError(
                    f"The file has {shape[0]:,} x {shape[1]:,} cells, which is past the limit.", "Split it."
                )
            values, samples, features = (read_elem(file[name]) for name in ("X", "obs", "var"))
            scale = read_elem(file["uns/scale"]) if "uns/scale" in file else None
        names = [str(each) for each in samples.index]
        values = np.asarray(values.toarray() if hasattr(values, "toarray") else values, float)
        table = pl.DataFrame(values.T, names, orient="row", nan_to_null=True)
        described = pl.DataFrame({"feature": [str(each) for each in features.index]})
        described = described.with_columns(
            pl.Series(each, features[each].astype("string")) for each in features if plain(each) in ANNOTATIONS
        )
        sheet = pl.DataFrame({"sample": names})
        sheet = sheet.with_columns(
            pl.Series(each, samples[each].astype("string")) for each in samples if each != "sample"
        )
        table = described.hstack(table)
    except (OSError, KeyError, ValueError, pl.exceptions.PolarsError) as error:
        raise InputError(
            f"The file is not a readable AnnData with X, obs and var: {error}.", "Write it again."
        ) from None
    known = scale if isinstance(scale, str) and scale in ("linear", "log2", "log10", "ln") else None
    return Annotated(_parquet(table), _parquet(sheet) if sheet.width > 1 else None, known)
