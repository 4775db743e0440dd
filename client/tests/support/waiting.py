import threading
import time
from concurrent.futures import Future
from functools import partial


def eventually(check, seconds=60):
    deadline, pause = time.monotonic() + seconds, 0.01
    while not (found := check()):
        assert time.monotonic() < deadline, "It never happened."
        time.sleep(pause := min(pause * 1.5, 0.25))
    return found


def meanwhile(function, *args, **kwargs):
    """Start it in a thread that cannot hold the tests up. Call what comes back for its result."""
    future = Future()

    def run():
        try:
            future.set_result(function(*args, **kwargs))
        except BaseException as error:
            future.set_exception(error)

    threading.Thread(target=run, daemon=True).start()
    return partial(future.result, 120)
