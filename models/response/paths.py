"""What lies downstream of some nodes, and by which path."""

from collections.abc import Collection, Iterable
from dataclasses import dataclass


@dataclass(frozen=True)
class Route:
    nodes: tuple[str, ...]
    signs: tuple[int | None, ...]
    confidence: float
    """That of the weakest edge."""


def downstream(
    edges: Iterable[tuple[str, str, float, int | None]], sources: Collection[str], depth: int
) -> dict[str, Route]:
    """The other nodes within `depth` edges, each with the surest of its shortest paths.

    An edge is (source, target, confidence, sign). Ties go to the first source in the alphabet.
    """
    children: dict[str, list[tuple[str, float, int | None]]] = {}
    for source, target, confidence, sign in edges:
        children.setdefault(source, []).append((target, confidence, sign))
    found: dict[str, Route] = {}
    frontier = {source: Route((source,), (), float("inf")) for source in sources}
    for _ in range(depth):
        reached: dict[str, Route] = {}
        for node, path in sorted(frontier.items()):
            for child, confidence, sign in children.get(node, ()):
                weakest = min(path.confidence, confidence)
                is_new = child not in found and child not in sources
                if is_new and (child not in reached or weakest > reached[child].confidence):
                    reached[child] = Route((*path.nodes, child), (*path.signs, sign), weakest)
        found |= reached
        frontier = reached
    return found
