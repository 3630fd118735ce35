"""Comparing groupings of the same items. Label 0 counts as an ordinary group."""

import numpy as np

from phosflow.models.core.arrays import Bools, Floats, Ints


def overlaps(first: Ints, second: Ints) -> Ints:
    """How many items have each pair of labels."""
    shape = (first.max() + 1, second.max() + 1)
    return np.bincount(first * shape[1] + second, minlength=shape[0] * shape[1]).reshape(shape)


def variation_from(first: Ints, others: Ints) -> Floats:
    """VI = 2 H(U, V) - H(U) - H(V) in nats (Meila 2007), between (items,) and each row of (groupings, items)."""

    def log_sizes(labels: Ints) -> Floats:
        codes = labels + (labels.max() + 1) * np.arange(len(labels))[:, None]
        return np.asarray(np.log(np.bincount(codes.ravel())[codes]))

    joint = log_sizes(others * (first.max() + 1) + first)
    return np.asarray(((log_sizes(first[None]) - joint) + (log_sizes(others) - joint)).mean(axis=1))


def variation_matrix(labels: Ints) -> Floats:
    """(groupings, items) to (groupings, groupings)."""
    distinct, which = np.unique(labels, axis=0, return_inverse=True)
    return np.array([variation_from(each, distinct) for each in distinct])[np.ix_(which, which)]


def classical_mds(distances: Floats) -> Floats:
    """Two coordinates for each row (Torgerson 1952), signed so that the first row's are not negative."""
    centring = np.eye(len(distances)) - 1 / len(distances)
    values, vectors = np.linalg.eigh(-0.5 * centring @ distances**2 @ centring)
    values = np.where(values > 1e-12 * values[-1], values, 0)
    coordinates = np.column_stack([(vectors * np.sqrt(values))[:, ::-1], np.zeros(len(values))])[:, :2]
    return coordinates * np.where(coordinates[0] < 0, -1, 1)


def has_moved(first: Ints, second: Ints) -> Bools:
    """Which items change group, once groups are matched one to one for the greatest overlap."""
    from scipy.optimize import linear_sum_assignment

    rows, columns = linear_sum_assignment(overlaps(first, second), maximize=True)
    partner = np.full(first.max() + 1, -1)
    partner[rows] = columns
    return np.asarray(partner[first] != second)


def co_membership(labels: Ints) -> Floats:
    """The share of the (groupings, items) in which each pair has one label, with 0 on the diagonal."""
    shares = np.zeros((labels.shape[1],) * 2)
    for each in labels:
        shares += each[:, None] == each
    np.fill_diagonal(shares, 0)
    return shares / len(labels)
