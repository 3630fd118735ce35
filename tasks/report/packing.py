"""The page's tables as compressed columns of whole numbers, which `store.js` unpacks when they are needed.

Text is an index into one list for the whole page. A number is its leading digits and a power of ten, so that a
p-value of 1e-200 keeps them too.
"""

import base64
import json
import zlib
from collections.abc import Iterable
from typing import Any

import numpy as np
import polars as pl
from numpy.typing import NDArray

from phosflow.tasks.core.text import printable

NULL, ENDLESS = -(2**31), 999
LARGE_CELLS, DIGITS, DIGITS_WHEN_LARGE, DIGITS_OF_COUNTS = 100_000, 6, 4, 9
SAMPLED_ROWS = 4000


def _packed(content: bytes) -> str:
    return base64.b64encode(zlib.compress(content, 4)).decode()


def _decimal(values: NDArray[np.float64], digits: int) -> list[NDArray[Any]]:
    size = np.where(np.isfinite(values) & (np.abs(values) > 1e-300), np.abs(values), 0)
    power = np.floor(np.log10(size, out=np.zeros_like(size), where=size > 0)) - (digits - 1)
    power = np.maximum(power, 0) if digits == DIGITS_OF_COUNTS else power
    leading = np.sign(values) * np.where(np.isinf(values), 1, np.round(size / 10.0**power))
    return [np.nan_to_num(leading, nan=NULL), np.where(np.isinf(values), ENDLESS, power)]


class Packer:
    def __init__(self, frames: Iterable[pl.DataFrame]) -> None:
        texts = [each.unique() for frame in frames for each in frame.select(pl.col(pl.String))]
        self.texts = pl.concat([pl.Series([""]), *texts]).drop_nulls().unique().sort()

    def packed_texts(self) -> str:
        return _packed(json.dumps([printable(each) for each in self.texts], ensure_ascii=False).encode())

    def _codes(self, column: pl.Series) -> pl.Series:
        distinct = column.unique().drop_nulls()
        return column.replace_strict(distinct, self.texts.search_sorted(distinct), default=None, return_dtype=pl.Int64)

    def pack(self, frame: pl.DataFrame, n_rows: int = 0) -> tuple[list[str], str]:
        """Each column's kind, and the data. `n_rows` is the whole table's, if this is a part."""
        is_large = max(n_rows, frame.height) * frame.width > LARGE_CELLS
        kinds, arrays = [], []
        for column in frame:
            if column.dtype.is_numeric():
                digits = DIGITS_OF_COUNTS if column.dtype.is_integer() else DIGITS_WHEN_LARGE if is_large else DIGITS
                kinds.append("number")
                arrays += _decimal(column.cast(pl.Float64).to_numpy(), digits)
            else:
                kinds.append("flag" if column.dtype == pl.Boolean else "text")
                codes = column if column.dtype == pl.Boolean else self._codes(column.cast(pl.String))
                arrays.append(codes.cast(pl.Int64).fill_null(NULL).to_numpy())
        words = np.array(arrays, np.int32).reshape(len(arrays), frame.height)
        # With the sign as the lowest bit, and bytes of one weight side by side, the high ones compress to nothing.
        folded = ((words << 1) ^ (words >> 31)).astype("<i4").view(np.uint8).reshape(*words.shape, 4)
        return kinds, _packed(folded.transpose(0, 2, 1).tobytes())


def bytes_per_row(frame: pl.DataFrame) -> float:
    """An estimate, from the table's start and its middle."""
    part = pl.concat(
        [frame.head(SAMPLED_ROWS), frame.slice(frame.height // 2, SAMPLED_ROWS * (frame.height > SAMPLED_ROWS))]
    )
    return 1.1 * len(Packer([part]).pack(part, frame.height)[1]) / max(part.height, 1)


def shares(needs: list[float], room: float) -> list[float]:
    """Divide the room equally, and give what the smaller tables do not need to the larger ones."""
    given = [0.0] * len(needs)
    for place, index in enumerate(np.argsort(needs, kind="stable")):
        given[index] = min(needs[index], max(room, 0) / (len(needs) - place))
        room -= given[index]
    return given
