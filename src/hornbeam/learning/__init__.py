"""From a table to a model: plain Python that directs the kernels. It never imports scikit-learn."""
