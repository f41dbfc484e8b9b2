"""A model as a Python module that needs only the standard library."""

from hornbeam.exports.python.module import to_python

__all__ = ["to_python"]
