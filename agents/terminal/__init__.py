"""`sayso run`: a run's trace and its requests, in a terminal."""
