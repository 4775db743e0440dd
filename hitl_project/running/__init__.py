"""What `serve` and `worker` start, and check first."""
