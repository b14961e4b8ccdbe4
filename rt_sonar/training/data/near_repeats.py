"""Finds near repeats: trains that differ by little more than noise, as the pings of one placement do.

Each label's trains are clustered by their profiles. Near repeats show as tight clusters that stand well apart
from their neighbours, whereas independent trains form a continuum.
"""

import numpy as np
from scipy.cluster.hierarchy import fcluster, linkage, to_tree
from scipy.spatial.distance import pdist, squareform

MOST_CLUSTERED = 2000  # trains of a label; each of the others goes with the nearest of these
TIGHT = 0.15  # the greatest mean distance within a cluster, between profiles of length 1
NOISY = 0.35  # the same for a cluster whose trains differ as if by noise alone
EVEN = 1.6  # In such a cluster no two are much nearer than the rest: by this factor at most, on average.
APART = 1.5  # how many times farther than that a large cluster's neighbour must be
BY_CHANCE = 2.0  # added to that for a pair, and less for more trains: a few often lie close by chance
GAP = 0.8  # the least distance from any of its trains to any other, over the distance within it
BULK = 0.75  # A cluster of more of a label's trains is the label itself, beside a few outliers.
WIDESPREAD = 0.5  # the share of a label's trains in such clusters from which all of them count as repeats
LEAST_ALONE = 8  # trains in a cluster that counts even if the rest of its label has no repeats
REACH = 1.3  # widespread repeats are joined up to this many times their usual distance
AT_ONCE = 4096  # trains


def near_repeats(profiles: np.ndarray) -> np.ndarray:
    """Numbers one label's trains, so that near repeats have the same number. It leaves two or more."""
    numbers, step = np.arange(len(profiles)), -(-len(profiles) // MOST_CLUSTERED)
    sample = profiles[::step]
    if len(sample) < 4:
        return numbers
    pairs = pdist(sample)
    tree = linkage(pairs, "average")
    heights, sizes = tree[:, 2], tree[:, 3].astype(int)
    clusters = _isolated(tree, squareform(pairs))
    if sizes[clusters].sum() >= WIDESPREAD * len(sample):
        # Placements that happen to be alike do not stand apart, but they repeat just as the others do.
        usual = np.quantile(np.repeat(heights[clusters], sizes[clusters]), 0.75)
        joined = (heights <= min(REACH * usual, heights[-1] / APART)) & (sizes <= BULK * len(sample))
    else:
        clusters = [cluster for cluster in clusters if sizes[cluster] >= LEAST_ALONE]
        joined = np.zeros(len(tree), bool)
    joined[clusters] = True
    if not joined.any():
        return numbers
    own = fcluster(tree, 0, "monocrit", monocrit=_passed_down(tree, joined))
    closest, distances = nearest(profiles, sample)
    repeated = distances <= REACH * heights[joined].max() + 1e-3
    return np.where(repeated & (np.bincount(own)[own[closest]] > 1), -own[closest], numbers)


def nearest(profiles: np.ndarray, references: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The index of each profile's nearest reference, and the distance to it."""
    starts = range(0, len(profiles), AT_ONCE)
    indices = np.concatenate([(profiles[at : at + AT_ONCE] @ references.T).argmax(axis=1) for at in starts])
    return indices, np.linalg.norm(profiles - references[indices], axis=1)


def _isolated(tree: np.ndarray, distances: np.ndarray) -> list[int]:
    """The largest clusters that are tight and stand apart, as rows of a linkage matrix.

    Stretches of a continuum, as of targets that differ only in size, lie apart on average too. But no gap
    lies between them.
    """
    leaves = len(tree) + 1
    firsts = np.zeros(2 * leaves - 1)  # the sum over a cluster's trains of the height at which each is joined
    for row, (left, right, height, _) in enumerate(tree.tolist()):
        firsts[leaves + row] = sum(height if node < leaves else firsts[int(node)] for node in (left, right))
    heights, sizes = tree[:, 2], tree[:, 3]
    is_tight = (heights <= TIGHT) | (heights <= np.minimum(NOISY, EVEN * firsts[leaves:] / sizes))
    is_tight &= sizes <= BULK * leaves
    apart = heights * (APART + BY_CHANCE / (sizes - 1))
    _, nodes = to_tree(tree, rd=True)

    def has_a_gap(row: int) -> bool:
        members = nodes[leaves + row].pre_order()
        return bool(np.delete(distances[members], members, axis=1).min() > GAP * heights[row])

    found: list[int] = []
    pending = [len(tree) - 1]
    while pending:
        parent = pending.pop()
        for child in (int(node) - leaves for node in tree[parent, :2] if node >= leaves):
            is_isolated = is_tight[child] and apart[child] < heights[parent] and has_a_gap(child)
            (found if is_isolated else pending).append(child)
    return found


def _passed_down(tree: np.ndarray, joined: np.ndarray) -> np.ndarray:
    """0 for each row of a linkage matrix that is `joined` or lies within one that is, and otherwise 1."""
    leaves, within = len(tree) + 1, joined.copy()
    for parent in reversed(range(len(tree))):
        within[[int(node) - leaves for node in tree[parent, :2] if node >= leaves]] |= within[parent]
    return (~within).astype(float)
