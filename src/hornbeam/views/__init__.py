"""Ways to read a model: text, rules, reasons, pictures and the report."""
