"""Written plans. Start reading at `agent.py`."""
