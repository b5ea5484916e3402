"""Shapes that many families of operators sweep."""

SHAPES: dict[str, tuple[int, ...]] = {
    "scalar": (),
    "one": (1,),
    "empty": (0,),
    "empty-inner": (2, 0, 3),
    "rank7": (2, 1, 2, 1, 2, 1, 3),
}

LENGTHS = (3, 8, 15, 17, 33)
"""On both sides of the widths of vector registers."""

LARGE = (3, 11_003)
"""Enough elements for a kernel to block them or to share them among threads."""

BROADCASTS: dict[str, tuple[tuple[int, ...], tuple[int, ...]]] = {
    "suffix": ((2, 3, 4), (4,)),
    "left": ((4,), (2, 3, 4)),
    "both": ((2, 1, 4), (3, 1)),
    "right-scalar": ((3, 17), ()),
    "left-scalar": ((), (3, 17)),
    "adds-rank": ((3, 2), (1, 1, 1)),
    "to-empty": ((2, 0, 1), (1, 3)),
    "rank6": ((2, 1, 2, 1, 2, 1), (1, 2, 1, 2, 1, 3)),
}
