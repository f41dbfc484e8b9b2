"""Trees to and from scikit-learn, and its text format."""

from hornbeam.estimators.interop.incoming import from_sklearn
from hornbeam.estimators.interop.outgoing import to_sklearn
from hornbeam.estimators.interop.text import export_text

__all__ = ["export_text", "from_sklearn", "to_sklearn"]
