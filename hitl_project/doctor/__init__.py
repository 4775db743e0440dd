"""The checks of `sayso doctor`. They change nothing, and they work where Sayso itself cannot start."""
