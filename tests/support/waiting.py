import time


def eventually(probe, seconds=30):
    """The first true value that `probe` gives."""
    deadline = time.monotonic() + seconds
    while not (found := probe()):
        assert time.monotonic() < deadline, f"Nothing came of {seconds} s of waiting."
        time.sleep(0.03)
    return found
