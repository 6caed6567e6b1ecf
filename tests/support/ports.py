"""Loopback ports that stay ours while their server is stopped, however many test runs share the machine."""

import random
import socket

# Below the range from which the kernel gives ports to outgoing connections.
_FIRST_PORT = 24000
_BLOCK_SIZE = 8
BLOCKS = 500


class PortBlock:
    """Holding a block's first port reserves the others. The kernel ends the reservation if the process dies."""

    def __init__(self):
        for self.number in random.SystemRandom().sample(range(BLOCKS), BLOCKS):
            first = _FIRST_PORT + self.number * _BLOCK_SIZE
            self.ports = range(first + 1, first + _BLOCK_SIZE)
            self._holder = _bind(first)
            if self._holder and all(map(_is_free, self.ports)):
                return
            self.release()
        raise OSError("No block of loopback ports is free.")

    def release(self):
        if self._holder:
            self._holder.close()


def is_listening(port):
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0


def _is_free(port):
    holder = _bind(port)
    if holder:
        holder.close()
    return holder is not None


def _bind(port):
    holder = socket.socket()
    try:
        holder.bind(("127.0.0.1", port))
    except OSError:
        holder.close()
        return None
    return holder
