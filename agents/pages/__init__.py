"""The Runs list and the run page."""
