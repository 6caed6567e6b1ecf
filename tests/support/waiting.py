import time


def wait_for(condition, timeout=60, what=None):
    """Calls `condition` until it returns something true, and returns that."""
    deadline = time.monotonic() + timeout
    pause = 0.02
    while not (value := condition()):
        if time.monotonic() > deadline:
            waited_for = what or getattr(condition, "__qualname__", condition)
            raise TimeoutError(f"Waited {timeout} s for {waited_for}; the last answer was {value!r}.")
        time.sleep(pause)
        pause = min(pause * 1.5, 0.3)
    return value
