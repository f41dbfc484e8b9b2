"""What the grower reads and writes.

rank        A value's place among its column's distinct values, or a level's code. A gap ranks last.
position    A row's place within the node at hand. A node is a range of the arena.
statistics  Sums over rows: [count, weight, slot 0, slot 1, …]. A slot is the weight of a class that is
            present in the node, or a weighted sum of a target.
loss        Impurity times weight. A split's gain is the loss that it removes.
"""

from __future__ import annotations

from typing import Annotated, Any, ClassVar

from hornbeam.kernels.runtime import F64, I8, I32, I64, U8, U32, Struct, records

COUNT, WEIGHT, SLOTS = range(3)
SCALAR_WIDTH = 4  # One slot, padded to fill a vector register.
NARROW_RANKS = 256
MOST_SURROGATES = 5
SCREENED_ROWS = 24
CHUNK = 256
NO_GAIN = float("-inf")
UNPLACED = -1

# Criteria. Gini is the squared error of class indicators, and Newton boosting that of gradients.
SQUARES, ENTROPY, POISSON, ERROR, ABSOLUTE = range(5)
# What becomes of a row with a gap.
LEARNED, SURROGATE, FRACTION = range(3)
# How a category is split.
SUBSET, ONE_VS_REST, MULTIWAY = range(3)
# How a node chooses among its columns' best splits.
GREATEST_GAIN, GREATEST_RATIO, J48_RATIO = range(3)

J48_TOLERANCE = 1e-6


class Nonzeros(Struct):
    """A sparse table's cells, twice: by column and then rank, and by row and then column."""

    column_start: I64
    column: U32
    rank: U32
    row: U32
    row_start: I64
    row_column: I32
    row_rank: U32


class Ranks(Struct):
    """The table, column by column."""

    n_rows: int
    n_columns: int
    narrow: U8
    wide: U32
    is_wide: U8
    is_category: U8
    has_gaps: U8
    n_values: I64
    is_sparse: bool
    nonzeros: Nonzeros
    zero_rank: int
    # The value behind each rank, which only the random splitter needs.
    values: F64
    value_start: I64


class Boost(Struct):
    """What a boosted tree needs besides its gradients and hessians."""

    noise: F64  # One number: the gain that a split makes by chance.
    rate: float
    scores: F64  # Each leaf adds its step to its rows' scores.
    weights: F64  # The rows' own weights, if they have any.


class Targets(Struct):
    n_outputs: int
    numbers: F64
    labels: I32  # Each class's place in a node's value; for absolute error, each number's rank.
    weights: F64
    is_weighted: bool
    has_classes: bool
    is_newton: bool  # The numbers are gradients, and the weights hessians.
    boost: Boost
    value_width: int
    xlogx: F64  # x·ln x for whole x, if every sum of weights is whole.


class Rules(Struct):
    criterion: int
    gaps: int
    categories: int
    choice: int
    max_depth: int
    max_leaves: int
    min_rows_split: int
    min_weight_split: float
    min_rows_leaf: int
    min_weight_leaf: float
    min_weight_cut: float
    weight_unit: float
    n_declared_classes: int
    min_gain: float
    min_score: float
    l2: float
    max_features: int
    most_levels: int
    draws_columns: bool
    draws_cuts: bool
    exact_subsets: bool
    scores_every_column: bool
    cached_cells: int  # The largest histogram of an ordered column that is quicker than a sort.
    screened_rows: int  # A node of this many rows or fewer is screened, and keeps no lists.
    is_binned: bool
    is_monotonic: bool
    direction: I8
    has_many_levels: U8


class Arena(Struct):
    """The rows of all open nodes, with what is kept in step with them."""

    capacity: int
    rows: U32
    fraction: F64  # Only where rows are blended.
    lists: U32  # For some columns, each node's positions in order of rank.
    list_of: I32
    listed: I32
    # A sparse table's nonzero cells, within each node by column and then by rank.
    entry_column: U32
    entry_rank: U32
    entry_position: U32
    # Instead of those, if nodes draw few columns: each row's index in `rows`, or -1.
    place_of_row: I32


# A node of the tree, or a surrogate, whose `weight` is then its agreement.
NODE = records(
    n_rows="f8",
    weight="f8",
    loss="f8",
    first_child="i4",
    n_children="i4",
    column="i4",
    low="i4",  # Rows that hold the values on either side of the cut; in a binned table, their bins.
    high="i4",
    first_level="i4",
    n_levels="i4",
    first_surrogate="i4",
    n_surrogates="i1",
    gap_branch="i1",
    others="i1",
    saw_gaps="i1",
)


class Store(Struct):
    """The tree so far, in the order in which threads happened to grow it."""

    nodes: Annotated[Any, NODE]
    values: F64
    level_code: I32
    level_branch: I8


# A node that may yet be split.
TASK = records(
    node="i8",
    start="i8",
    size="i8",
    first_entry="i8",
    n_entries="i8",
    depth="i8",
    seed="i8",
    histogram="i8",
    cut="i8",
    gain="f8",
    least="f8",  # Bounds that monotonic constraints put on the means below this node.
    most="f8",
    middle="f8",
)
# A column's best split.
RESULT = records(
    gain="f8",
    cut="i8",
    gap_branch="i8",
    saw_gaps="i8",
    left_weight="f8",
    known_weight="f8",
    split_loss="f8",  # Split information, in nats times weight.
    middle="f8",
)
# The node that a thread is working on.
NOW = records(
    job="i8",
    n_items="i8",
    may_stop_early="i8",
    first_candidate="i8",
    n_candidates="i8",
    width="i8",
    sibling_histogram="i8",
    n_branches="i8",
    n_spread="i8",
    target="i8",
    loss="f8",
    centre="f8",
    tolerance="f8",
    slack="f8",
    best_gain="f8",
    row_gain="f8",  # Bounds on one row, for passing over a sparse column unseen.
    row_weight="f8",
)


class Focus(Struct):
    """A thread's current node. Idle threads read it too, when they take over some of its columns."""

    task: Annotated[Any, TASK]
    now: Annotated[Any, NOW]
    board: I64
    offer: Annotated[Any, TASK]
    total: F64
    # By position.
    weight: F64
    amount: F64
    slot: I32
    branch: I32
    # By candidate column.
    candidates: I32
    run_start: I64
    results: Annotated[Any, RESULT]
    # By branch.
    branch_start: I64
    branch_size: I64
    branch_weight: F64
    filled_branches: I32
    # For absolute error: each output's rows in order of the target.
    sorted_number: F64
    sorted_position: U32


SCAN = records(
    column="i8",
    direction="i8",
    gap_side="i8",
    n_cuts="i8",
    base="f8",
    min_weight="f8",
)
LEDGER = records(
    n_tasks="i8",
    next_node="i8",
    node_limit="i8",
    next_level="i8",
    level_limit="i8",
    root="i8",
    n_nodes="i8",
    n_leaves="i8",
    top="i8",
    wanted_positions="i8",
    n_free_histograms="i8",
    settled_weight="f8",
)


class Scratch(Struct):
    """One thread's own memory."""

    ledger: Annotated[Any, LEDGER]
    tasks: Annotated[Any, TASK]
    scan: Annotated[Any, SCAN]
    best: Annotated[Any, RESULT]
    deck: I32
    class_slot: I32
    left: F64
    passed: F64
    moved: F64
    chunk: F64
    known: F64
    gaps: F64
    zeros: F64
    keys: U32
    order: U32
    sorted_keys: U32
    spill: U32
    spill_keys: U32
    spill_weight: F64
    digits: U32
    cursor: I64
    histogram: F64  # All zero between uses, as is `touched`.
    touched: I64
    pairs: F64
    present: U32
    ordering: U32
    level_score: F64
    level_side: I8
    best_side: I8
    entry_spill: U32
    # For screening.
    line_row: U32
    line_weight: F64
    line_keys: F64
    bounds: F64
    # For absolute error.
    links: I32
    side_loss: F64
    side_median: F64
    partial_sums: F64


class Team(Struct):
    control: I64
    members: tuple[Focus, ...]
    shares_nodes: bool
    # Histograms kept so that a sibling's can be had by subtraction.
    histograms: F64
    free_histograms: I32
    keeps_every_column: bool


class Worker(Struct):
    """Everything that one thread needs. Each subclass compiles to its own grower."""

    scalar: ClassVar[bool] = False
    one_label: ClassVar[bool] = False
    median: ClassVar[bool] = False

    ranks: Ranks
    targets: Targets
    rules: Rules
    arena: Arena
    store: Store
    team: Team
    focus: Focus
    scratch: Scratch


class SumWorker(Worker):
    """One sum of squares: regression, Gini on two classes, boosting."""

    scalar: ClassVar[bool] = True


class LabelWorker(Worker):
    """One target with any number of classes."""

    one_label: ClassVar[bool] = True


class VectorWorker(Worker):
    """Several targets, or Poisson deviance."""


class MedianWorker(SumWorker):
    """Absolute error, which is no function of sums."""

    median: ClassVar[bool] = True
