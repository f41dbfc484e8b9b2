"""Column kinds, and any user table brought to them."""
