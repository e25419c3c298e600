"""TCP ports of this machine."""

import random
import socket
from collections.abc import Container, Iterable
from itertools import chain

# Below the ephemeral range. A client that connects to a stopped server could otherwise be assigned that server's port.
SPARE_PORTS = range(20_000, 32_000)


def is_port_free(port: int, host: str = "127.0.0.1") -> bool:
    with socket.socket() as probe:
        probe.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)  # as servers do, to ignore TIME_WAIT
        try:
            probe.bind((host, port))
        except OSError, OverflowError:
            return False
        return True


def find_free_port(preferred_ports: Iterable[int] = (), excluded_ports: Container[int] = ()) -> int:
    """Return the first free port of `preferred_ports`, or else a random one of SPARE_PORTS."""
    candidates = chain(preferred_ports, random.sample(SPARE_PORTS, len(SPARE_PORTS)))
    return next(port for port in candidates if port not in excluded_ports and is_port_free(port))


def is_listening(host: str | None, port: int | None) -> bool:
    with socket.socket() as probe:
        return probe.connect_ex((host, port)) == 0
