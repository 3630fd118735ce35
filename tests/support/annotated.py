"""AnnData files, written in memory."""

import io

import anndata
import h5py
import pandas as pd


def h5ad(values, replacing=None, **array):
    """`replacing` names an array to make anew, with h5py's options."""
    with h5py.File(content := io.BytesIO(), "w") as file:
        anndata.io.write_elem(file, "X", values)
        for name, size in zip(("obs", "var"), values.shape, strict=True):
            anndata.io.write_elem(file, name, pd.DataFrame(index=pd.Index([f"{name}{n}" for n in range(size)], object)))
        if replacing:
            del file[replacing]
            file.create_dataset(replacing, dtype="f8", **array)
    return content.getvalue()
