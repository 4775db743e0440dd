"""Moving and restoring a whole database."""
