"""AnnData's `.h5ad`, as the two tables that it stands for: the measurements and their sample sheet."""

import io
from dataclasses import dataclass
from typing import Any

import numpy as np
import polars as pl

from phosflow.schemas.errors import InputError
from phosflow.tasks.core.units import plain
from phosflow.tasks.ingest.readers.formats import check_shape
from phosflow.tasks.ingest.readers.grid import WINDOWS
from phosflow.tasks.ingest.readers.packed import check_expansion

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


def _check_sizes(file: Any, n_bytes: int) -> None:
    """HDF5 packs its arrays, and can also keep them in other files, which are not ours to open."""
    import h5py

    n_samples, n_features = map(int, file["X"].attrs["shape"] if "shape" in file["X"].attrs else file["X"].shape)
    check_shape(n_features, n_samples)
    found = [file["X"], file["obs"], file["var"]]
    for group in [each for each in found if isinstance(each, h5py.Group)]:
        group.visititems(lambda _, member: found.append(member))
    arrays = [each for each in (*found, file.get("uns/scale")) if isinstance(each, h5py.Dataset)]
    if any(each.external or each.is_virtual for each in arrays):
        raise InputError("The AnnData keeps some of its values in other files.", "Write it as one .h5ad file.")
    check_expansion(n_bytes, sum(each.nbytes for each in arrays))


def unpack_anndata(content: bytes) -> Annotated:
    import h5py
    from anndata.io import read_elem

    try:
        with h5py.File(io.BytesIO(content)) as file:
            _check_sizes(file, len(content))
            values, samples, features = (read_elem(file[name]) for name in ("X", "obs", "var"))
            scale = read_elem(file["uns/scale"]) if "uns/scale" in file else None
        names = [str(each) for each in samples.index]
        if hasattr(values, "toarray"):
            values.check_format()
            values = values.toarray()
        values = np.asarray(values, float)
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
    except (InputError, MemoryError):
        raise
    except Exception as error:  # h5py and anndata raise nearly every type on a damaged file.
        raise InputError(
            f"The file is not a readable AnnData with X, obs and var: {error!s:.200}.", "Write it again."
        ) from None
    known = scale if isinstance(scale, str) and scale in ("linear", "log2", "log10", "ln") else None
    return Annotated(_parquet(table), _parquet(sheet) if sheet.width > 1 else None, known)
