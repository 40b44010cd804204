"""The sliding windows of convolution and pooling: their options, and the cells that they cover."""

import numpy as np


class Windows:
    def __init__(self, draw, rank, *, dilated=True, pooling=False):
        def each(*options):
            chosen = [draw.choice(*options) for _ in range(rank)]
            return np.array(chosen[:1] * rank if draw.choice(True, True, False) else chosen)

        self.taps = each(1, 2, 3, 3, 3, *[5, 5, 7, 4, 17 if pooling else 8][: 5 * (rank < 3)])
        self.stride, self.dilation = each(1, 1, 1, 2, 2, 3), each(1, *[1, 1, 1, 2, 3] * dilated)
        most = self.reach - 1 if pooling else self.reach + 1
        uneven = [tuple(min(draw.choice(0, 1, 2, 4), n) for _ in "ab") for n in most.tolist()]
        self.padding = draw.choice("same", "valid", min(1, int(most.min())), uneven, uneven)

    @property
    def reach(self):
        return (self.taps - 1) * self.dilation + 1

    def options(self, *names):
        return {name: tuple(getattr(self, name).tolist()) for name in names} | {
            "padding": self.padding
        }

    def extents(self, draw, pixels):
        """From the least that holds one window."""
        rank = len(self.taps)
        padding = self.widths(np.ones(rank, int)).sum(1)
        return tuple(
            (draw.shape(rank, size=pixels) + np.maximum(self.reach - padding - 1, 0)).tolist()
        )

    def widths(self, extents):
        if self.padding == "same":
            total = np.maximum(self.reach - 1 - np.subtract(extents, 1) % self.stride, 0)
            return np.stack([total // 2, total - total // 2], 1)
        return np.broadcast_to(0 if self.padding == "valid" else self.padding, (len(extents), 2))

    def overhang(self, extents):
        """The further padding that rounds the number of windows up."""
        return (self.reach - extents - self.widths(extents).sum(1)) % self.stride

    def cells(self, x, more=0, fill=0):
        """(N, *windows, C, taps) of channels-last `x`, with `more` padding at the ends."""
        rank, widths = len(self.taps), self.widths(x.shape[1:-1]) + np.outer(more, [0, 1])
        x = np.pad(x, [(0, 0), *widths, (0, 0)], constant_values=fill)
        view = np.lib.stride_tricks.sliding_window_view(x, self.reach, range(1, rank + 1))
        view = view[*(np.s_[::n] for n in (1, *self.stride, 1, *self.dilation))]
        return view.reshape(*view.shape[:-rank], self.taps.prod())
