"""Enzyme-substrate records, with their names coded as integers."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from difflib import get_close_matches

import numpy as np
from numpy.typing import ArrayLike

from phosflow.models.core.arrays import Bools, Ints
from phosflow.models.core.errors import ModelError
from phosflow.models.logic.graph import mask


@dataclass(frozen=True)
class Prior:
    """One entry a record. Repeated records are evidence, and raise an edge's starting weight.

    `enzyme`, `substrate` and `site` (records,) index `names`. A record that joins two proteins with no site
    has its substrate as its site. `sign` is -1 where the enzyme lowers the site, as a phosphatase does.
    """

    names: tuple[str, ...]
    index: dict[str, int]
    enzyme: Ints
    substrate: Ints
    site: Ints
    is_predicted: Bools
    sign: Ints

    @classmethod
    def from_records(
        cls,
        enzyme: Sequence[str],
        substrate: Sequence[str],
        site: Sequence[str],
        is_predicted: ArrayLike = False,
        sign: ArrayLike = 1,
    ) -> "Prior":
        """Code the columns of a table of records. The order of its rows changes no result."""
        names = tuple(sorted({*enzyme, *substrate, *site}))
        index = {name: number for number, name in enumerate(names)}
        enzymes, substrates, sites = (
            np.array([index[name] for name in column], dtype=np.int64) for column in (enzyme, substrate, site)
        )
        predicted = np.broadcast_to(np.asarray(is_predicted, dtype=bool), len(site))
        signs = np.broadcast_to(np.asarray(sign, dtype=np.int64), len(site))
        order = np.lexsort((signs, predicted, enzymes, sites))
        return cls(names, index, enzymes[order], substrates[order], sites[order], predicted[order], signs[order])

    def has(self, names: Iterable[str]) -> Bools:
        """(names,) true for each of `names` that the prior holds."""
        return mask(len(self.names), [self.index[name] for name in names if name in self.index])

    def shuffled(self, generator: np.random.Generator) -> "Prior":
        """Permute the enzyme column: every enzyme and site keeps its number of records."""
        return replace(self, enzyme=generator.permutation(self.enzyme))

    def require_enzymes(self, targets: Iterable[str]) -> None:
        """Refuse a target that acts on nothing in the prior, and name the nearest ones that do."""
        enzymes = [self.names[number] for number in np.unique(self.enzyme)]
        for target in targets:
            if target in enzymes:
                continue
            by_capitals = {name.upper(): name for name in enzymes}
            near = [name for name in by_capitals if name.startswith(target.upper())][:3]
            near += get_close_matches(target.upper(), by_capitals, cutoff=0.5)
            shown = [by_capitals[name] for name in dict.fromkeys(near)][:3]
            hint = f"Near matches: {', '.join(shown)}" if shown else f"Its enzymes look like {enzymes[0]}"
            state = "only a substrate in" if target in self.index else "not in"
            raise ModelError(
                f"The target {target} is {state} the prior, so no path can start from it. {hint}. "
                "Name the target as the prior names its enzymes, or add its records to the prior."
            )
