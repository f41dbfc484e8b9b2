"""Trees written out by hand, so that a test can state exactly what a view should say."""

from dataclasses import dataclass, field, replace

import numpy as np

from hornbeam.data.schema import Column, Schema, Target
from hornbeam.kernels.routing import BLEND
from hornbeam.model.model import Model
from hornbeam.model.questions import NO_QUESTIONS, Questions
from hornbeam.model.tree import Tree

AGE, JOB, PAY = Column("age"), Column("job", "category", ("clerk", "cook", "nurse", "pilot")), Column("pay")
MARKUP = (
    "<script>alert(1)</script>",
    "</script><b>",
    "R&D <5",
    "&amp; &#65;",
    "it's",
    'say "hi"',
    r"\N \G \\ \n",
    "a,b",
    "]]> <!--",
    "纹理",
)


def cut(column, threshold, lower=None, upper=None, below=0):
    question = Questions.blank(1)
    question.column[0], question.threshold[0], question.others[0] = column, threshold, 1 - below
    question.lower[0] = threshold - 0.5 if lower is None else lower
    question.upper[0] = threshold + 0.5 if upper is None else upper
    return question


def groups(column, *codes, others=-1):
    question = Questions.blank(1)
    pairs = np.array(sorted((code, i) for i, group in enumerate(codes) for code in group), np.int32)
    question.column[0], question.others[0], question.level_start[1] = column, others, len(pairs)
    return replace(question, level_code=pairs[:, 0].copy(), level_branch=pairs[:, 1].copy())


@dataclass
class Ask:
    """A child is another `Ask`, or a leaf's rows in each class."""

    question: Questions
    children: list
    gaps: int = 0
    saw_gaps: bool = False
    surrogates: list = field(default_factory=list)


def classifier(root, columns=(AGE, JOB, PAY), classes=("no", "yes"), target="buys", **settings):
    nodes, pending = [], [root]
    while pending:
        nodes.append(pending.pop())
        pending += getattr(nodes[-1], "children", [])[::-1]
    asks = [node if isinstance(node, Ask) else Ask(Questions.blank(1), []) for node in nodes]
    own = np.array([[0] * len(classes) if isinstance(node, Ask) else node for node in nodes], float)
    surrogates = [(node, question) for node, ask in enumerate(asks) for question in ask.surrogates]
    tree = Tree(
        np.array([len(ask.children) for ask in asks], np.int32),
        Questions.joined([ask.question for ask in asks]),
        np.array([ask.gaps for ask in asks], np.int32),
        np.array([ask.saw_gaps for ask in asks]),
        *[np.empty(0)] * 4,
        surrogates=Questions.joined([NO_QUESTIONS, *(question for _, question in surrogates)]),
        surrogate_node=np.array([node for node, _ in surrogates], np.int32),
        agreement=np.full(len(surrogates), 0.9),
    )
    value = tree.subtree_sums(own)
    weight = value.sum(axis=1)
    gini = 1 - ((value / np.maximum(weight, 1e-9)[:, None]) ** 2).sum(axis=1)
    tree = replace(tree, n_rows=weight, weight=weight, impurity=gini, value=value)
    labels = Target(target, np.array(classes, object), tuple(range(len(classes))), len(classes))
    return Model(Schema(tuple(columns), (labels,), True), (tree,), "CARTClassifier", {}, "gini", **settings)


def stump(question, columns=(AGE, JOB, PAY), **options):
    return classifier(Ask(question, [[6, 2], [1, 3]], **options), columns)


def blended_stump():
    return stump(cut(0, 30), gaps=BLEND)


def shoppers(**settings):
    by_job = Ask(groups(1, [0, 1], [2]), [[2, 18], [8, 2]], gaps=0)
    by_age = Ask(cut(0, 45), [by_job, [25, 5]], gaps=0)
    return classifier(Ask(cut(0, 30), [[36, 4], by_age], gaps=1), **settings)


def marked_up():
    """Markup in the name of a column, its levels, the target and the classes."""
    column = Column("<img src=x onerror=alert(2)>", "category", MARKUP)
    root = Ask(
        groups(0, *([code] for code in range(len(MARKUP)))), [[1 + i % 3, 2] for i in range(len(MARKUP))]
    )
    return classifier(root, [column], ("</b>&lt;", "<i>yes"), "</title><u>")
