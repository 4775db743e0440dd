"""Each module has `measure(lab)`, which yields rows of the report."""
