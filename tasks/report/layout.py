"""Where the nodes of a graph go, in pixels."""

import networkx as nx
import numpy as np

from phosflow.models.core.arrays import Floats

WIDTH, MARGIN, ROW = 900, 50, 17
LETTER, LABEL_HEIGHT = 6.6, 38

Places = dict[str, tuple[float, float]]
Layout = tuple[Places, int]
"""The places, and the height that they need."""


def _apart(points: Floats, widths: Floats, corner: Floats) -> Floats:
    """Nudge nodes until their labels no longer cover each other, as far as there is room."""
    needed = np.stack([(widths[:, None] + widths) / 2 + 8, np.full((len(points),) * 2, LABEL_HEIGHT)], axis=-1)
    points = points + np.random.default_rng(0).normal(0, 0.5, points.shape)
    edge = np.column_stack([widths / 2 + 12, np.full(len(points), LABEL_HEIGHT)])
    for _ in range(200):
        offsets = points[:, None] - points
        distance = (((offsets / needed) ** 4).sum(axis=-1) ** 0.25)[..., None]
        push = offsets / np.maximum(distance, 1e-9) * np.maximum(1.1 - distance, 0)
        points = np.clip(points + 0.3 * push.sum(axis=1), edge, corner - edge)
    return points


def by_closeness(edges: list[tuple[str, str]], labels: dict[str, str]) -> Layout:
    """Kamada and Kawai's layout, in which distance follows path length."""
    graph = nx.Graph(edges)
    lengths = dict(nx.all_pairs_shortest_path_length(graph))
    apart = 1 + max(max(row.values()) for row in lengths.values()) * 0.6
    distances = {node: {other: row.get(other, apart) for other in graph} for node, row in lengths.items()}
    points = np.array(list(nx.kamada_kawai_layout(graph, dist=distances).values()))
    points -= points.mean(axis=0)
    points = points @ np.linalg.svd(points, full_matrices=False)[2].T
    height = int(np.clip(90 * len(graph) ** 0.5, 240, 900))
    corner = np.array([WIDTH, height], dtype=float)
    # Halfway to their ranks, a dense core opens up and islands stop taking the room.
    shares = (points - points.min(axis=0)) / np.maximum(np.ptp(points, axis=0), 1e-3)
    ranks = points.argsort(axis=0).argsort(axis=0) / max(1, len(points) - 1)
    points = MARGIN + (shares + ranks) / 2 * (corner - 2 * MARGIN)
    points = _apart(points, np.array([LETTER * max(map(len, labels[node].split("\n"))) for node in graph]), corner)
    return {node: (x, y) for node, (x, y) in zip(graph, points.tolist(), strict=True)}, height


def by_distance(edges: list[tuple[str, str]], roots: list[str]) -> Layout:
    """A column for each distance from the roots. Each node lies level with the middle of what it leads to."""
    graph = nx.DiGraph(edges)
    children: dict[str, list[str]] = {}
    depths: dict[str, int] = {}
    tops: list[str] = []
    # What no root reaches, as when weak edges were left out, starts a tree of its own.
    for starts in (roots, *([node] for node in sorted(graph, key=graph.in_degree))):
        waiting = [node for node in starts if node in graph and node not in depths]
        tops += waiting
        depths |= dict.fromkeys(waiting, 0 if starts is roots else 1)
        for node in waiting:
            children[node] = sorted(set(graph[node]) - depths.keys(), key=lambda each: (graph.out_degree(each), each))
            depths |= dict.fromkeys(children[node], depths[node] + 1)
            waiting += children[node]
    rows: dict[str, float] = {}
    leaves: list[str] = []

    def place(node: str) -> float:
        if graph.out_degree(node) and leaves[-1:] != [""]:
            leaves.append("")  # Its label stands above it, and needs a row.
        if not children[node]:
            leaves.append(node)
        rows[node] = float(np.mean([place(child) for child in children[node]] or [len(leaves) - 0.5]))
        return rows[node]

    for top in tops:
        place(top)
    height = max(240, len(leaves) * ROW + MARGIN)
    step, rise = (WIDTH - 4.5 * MARGIN) / max(1, *depths.values()), (height - MARGIN) / len(leaves)
    return {
        node: (1.2 * MARGIN + step * depths[node], height - MARGIN / 2 - rise * rows[node]) for node in graph
    }, height


def in_columns(edges: list[tuple[str, str]], columns: dict[str, int]) -> Layout:
    """Each node in the column of its number, and near the height of its neighbours, so that few edges cross."""
    graph = nx.Graph(edges)
    stacks = [[node for node in graph if columns[node] == each] for each in sorted({columns[node] for node in graph})]
    shares = {node: (row + 0.5) / len(stack) for stack in stacks for row, node in enumerate(stack)}
    for stack in stacks * 3:
        stack.sort(key=lambda node: float(np.mean([shares[other] for other in graph[node]])))
        # The middle of a long column stays free, for an edge between lone nodes on either side.
        slots = len(stack) + len(stack) % 2 * (len(stack) > 1)
        shares |= {node: (row + 0.5) / slots for row, node in enumerate(stack)}
    height = max(240, max(map(len, stacks)) * (LABEL_HEIGHT + 8) + MARGIN)
    lefts = np.linspace(1.2 * MARGIN, WIDTH - 2.5 * MARGIN, len(stacks)).tolist()
    return {
        node: (x, (height - MARGIN / 2) * (1 - shares[node]))
        for x, stack in zip(lefts, stacks, strict=True)
        for node in stack
    }, height
