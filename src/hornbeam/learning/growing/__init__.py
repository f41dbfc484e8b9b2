"""One tree, grown from a ranked table."""
