"""Simulates a slow link on kernels without netem, with a relay that delays every byte."""

import contextlib
import queue
import socket
import threading
import time


def carry(source: socket.socket, sink: socket.socket, delay: float) -> None:
    pieces: queue.SimpleQueue[tuple[float, bytes]] = queue.SimpleQueue()

    def deliver() -> None:
        with contextlib.suppress(OSError):
            while True:
                due, piece = pieces.get()
                time.sleep(max(0, due - time.monotonic()))
                if not piece:
                    return sink.shutdown(socket.SHUT_WR)
                sink.sendall(piece)

    threading.Thread(target=deliver, daemon=True).start()
    with contextlib.suppress(OSError):
        while piece := source.recv(1 << 20):
            pieces.put((time.monotonic() + delay, piece))
    pieces.put((time.monotonic() + delay, b""))


def relay(path: str, target: str, round_trip: float) -> None:
    """Starts relaying the unix socket at `path` to the socket at `target`, in the background."""
    listener = socket.socket(socket.AF_UNIX)
    listener.bind(path)
    listener.listen()

    def serve() -> None:
        while True:
            near, far = listener.accept()[0], socket.socket(socket.AF_UNIX)
            far.connect(target)
            for ends in ((near, far), (far, near)):
                threading.Thread(target=carry, args=(*ends, round_trip / 2), daemon=True).start()

    threading.Thread(target=serve, daemon=True).start()
