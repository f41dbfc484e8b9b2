"""Boosting's many small trees, grown into one store and harvested together.

Setting up the grower and making a `Tree` cost more than growing one of them, so each is done once.
"""

from __future__ import annotations

from dataclasses import replace

from hornbeam.kernels.growth import state, team
from hornbeam.kernels.routing import NO_BRANCH
from hornbeam.learning.growing.grower import Grower
from hornbeam.learning.growing.harvest import harvest
from hornbeam.learning.growing.objective import Objective, Sample
from hornbeam.learning.growing.ranked import Ranked
from hornbeam.learning.growing.settings import Growth
from hornbeam.model.tree import Tree


class Grove:
    def __init__(self, ranked: Ranked, objective: Objective, growth: Growth, n_threads: int) -> None:
        self._grower = Grower(ranked, objective, growth, n_threads)
        self._workers: dict[Objective, list[state.Worker]] = {}
        self._roots: list[int] = []
        self._n_nodes = 0

    def add(self, objective: Objective, sample: Sample, seed: int) -> None:
        """Grow a tree. For a given objective, only the sample's rows and its arrays' contents may change."""
        grower = self._grower
        grower.objective = objective
        workers = self._workers.get(objective)
        if workers is None or workers[0].store is not grower.memory.store:
            workers = self._workers[objective] = grower.workers(sample)
        if not self._roots:
            grower.memory.empty_store()
        root, n_nodes = grower.grow_in_store(workers, sample, seed)
        self._roots.append(root)
        self._n_nodes += n_nodes

    def harvest(self, weight_scale: float) -> Tree:
        """The trees grown since the last harvest, as the branches of one."""
        grower, roots, n_nodes = self._grower, self._roots, self._n_nodes
        self._roots, self._n_nodes = [], 0
        trunk = int(grower.memory.team.control[team.NEXT_NODE])
        grower.memory.team.control[team.NEXT_NODE] += len(roots) + 1
        grower.memory.make_room()
        store = grower.memory.store
        for array in (store.nodes, store.values.reshape(-1, grower.objective.width)):
            array[trunk : trunk + len(roots) + 1] = array[[roots[0], *roots]]
        node = store.nodes[trunk]
        node["first_child"], node["n_children"], node["column"] = trunk + 1, len(roots), -1
        node["n_levels"], node["others"] = 0, NO_BRANCH
        return harvest(
            grower.ranked, grower.objective, grower.growth, store, trunk, n_nodes + 1, weight_scale
        )


def branches_of(tree: Tree) -> list[Tree]:
    """The subtrees just below the root, which must have no surrogates."""
    per_node = ("n_children", "gap_branch", "saw_gaps", "n_rows", "weight", "impurity", "value")
    spans = [slice(first, tree.end[first]) for first in tree.children(0).tolist()]
    return [
        replace(tree, questions=tree.questions.span(span), **{n: getattr(tree, n)[span] for n in per_node})
        for span in spans
    ]
