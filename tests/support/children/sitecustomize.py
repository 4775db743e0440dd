"""Python runs this as it starts, in each process that a test starts. The folder is on their PYTHONPATH."""

import gc

# Such a process is mostly imports, and by default collecting garbage takes a third of their time.
gc.set_threshold(50_000)
