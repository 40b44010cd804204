"""Sums across the lanes of many vectors at once."""

from collections.abc import Sequence

from lanewise import lang
from lanewise.lang import Value


def lane_sums(vectors: Sequence[Value]) -> Value:
    """A vector whose first lanes are the sums of `vectors`, of which there are at most that many.

    Each step adds neighbouring lanes of two vectors into one, so all share the shuffles.
    """
    lanes = vectors[0].lanes
    for _ in range(lanes.bit_length() - 1):
        pairs = zip(vectors[::2], [*vectors[1::2], vectors[-1]])
        vectors = [
            lang.shuffle(a, b, range(0, 2 * lanes, 2)) + lang.shuffle(a, b, range(1, 2 * lanes, 2))
            for a, b in pairs
        ]
    return vectors[0]
