"""scikit-learn fronts on the learners."""
