"""The workload on each system. Each module is loaded by a process of its own: see benchmarks.drivers."""
