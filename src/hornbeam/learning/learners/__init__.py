"""A learner is an estimator's parameters and its way from rows to a model, without scikit-learn."""

from hornbeam.learning.learners.base import Learner
from hornbeam.learning.learners.boosting import BoostingClassification, BoostingRegression
from hornbeam.learning.learners.classic import C45, ID3, CARTClassification, CARTRegression
from hornbeam.learning.learners.forest import ForestClassification, ForestRegression
from hornbeam.learning.learners.plain import PlainClassification, PlainRegression
from hornbeam.model.model import Model

LEARNERS: dict[str, type[Learner]] = {
    learner.estimator: learner
    for learner in (
        PlainClassification,
        PlainRegression,
        CARTClassification,
        CARTRegression,
        C45,
        ID3,
        ForestClassification,
        ForestRegression,
        BoostingClassification,
        BoostingRegression,
    )
}


def learner_of(model: Model) -> Learner:
    """The learner that a model was fitted by."""
    learner = LEARNERS[model.estimator]
    return learner(
        **{name: value for name, value in model.parameters.items() if name in learner.parameter_names()}
    )
