"""Agents that run elsewhere: the second source of requests."""
