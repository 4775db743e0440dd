"""The ways out. Each has a `send`, which raises Undelivered with words that hold no secret."""
