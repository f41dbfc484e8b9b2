"""A fitted model as plain data: its trees, how rows pass through them, and its file."""
