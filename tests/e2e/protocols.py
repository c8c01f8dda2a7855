"""Traffic of every protocol that the ingress carries, from clients that never retry.

Imported, it gives `mixed_load`. Run as a program, on the lab's `client`, it is the load itself.
"""

import contextlib
import http.client
import itertools
import json
import socket
import ssl
import struct
import sys
import threading
import time
from collections import Counter
from pathlib import Path

PORT = 7000
TIMEOUT = 20
# The load stops by itself after this time, whatever becomes of the test.
MAX_SECONDS = 300
DATA, HEADERS, RESET, SETTINGS, GO_AWAY, WINDOW = 0, 1, 3, 4, 7, 8
END_STREAM, END_HEADERS = 1, 4


@contextlib.contextmanager
def mixed_load(lab, hostname, plain_hostname, root):
    """Sends traffic through every machine for as long as the block runs. Afterwards the result has,
    for each "KIND via ADDRESS", how often each version answered and each error came.
    """
    result = {}
    command = ["/usr/bin/python3", "-c", Path(__file__).read_text(), hostname, plain_hostname, root]
    with lab.background("client", *command, *lab.addresses.values()) as load:
        assert load.stdout.readline() == "running\n", load.stderr.read()
        yield result
        out, err = load.communicate("", timeout=60)
        assert load.returncode == 0, err
        result.update(json.loads(out))


def secure(address, hostname, root, protocol):
    context = ssl.create_default_context(cafile=root)
    context.set_alpn_protocols([protocol])
    plain = socket.create_connection((address, 443), TIMEOUT)
    return context.wrap_socket(plain, server_hostname=hostname)


def http1(connect, hostname):
    """Yields the answers to HTTP/1 requests, each sent on a new connection."""
    while True:
        with contextlib.closing(http.client.HTTPConnection(hostname)) as connection:
            connection.sock = connect()
            connection.request("POST", "/slow?ms=30", b"x")
            yield connection.getresponse().read()


def frame(kind, flags, stream, payload=b""):
    return len(payload).to_bytes(3, "big") + struct.pack(">BBI", kind, flags, stream) + payload


def http2(connect, hostname, scheme, content_type):
    """Yields the answers to HTTP/2 requests, all sent on one connection. A gRPC answer must be one
    message, and end with trailers.
    """
    fields = {":method": "POST", ":scheme": scheme, ":authority": hostname, ":path": "/a.B/C"}
    fields |= {"content-type": content_type, "te": "trailers"}
    block = "".join(f"\0{len(name):c}{name}{len(text):c}{text}" for name, text in fields.items())
    with connect() as connection, connection.makefile("rb") as incoming:
        connection.sendall(b"PRI * HTTP/2.0\r\n\r\nSM\r\n\r\n" + frame(SETTINGS, 0, 0))
        connection.sendall(frame(WINDOW, 0, 0, struct.pack(">I", 1 << 30)))
        for stream in itertools.count(1, 2):
            request = frame(HEADERS, END_HEADERS, stream, block.encode())
            connection.sendall(request + frame(DATA, END_STREAM, stream, bytes(5)))
            body, kind, flags = b"", None, 0
            while not (kind in (DATA, HEADERS) and flags & END_STREAM):
                high, low, kind, flags, _ = struct.unpack(">BHBBI", incoming.read(9))
                payload = incoming.read(high << 16 | low)
                assert kind not in (RESET, GO_AWAY), payload
                body += payload if kind == DATA else b""
                if kind == SETTINGS and not flags:
                    connection.sendall(frame(SETTINGS, 1, 0))
            if content_type == "application/grpc":
                assert (kind, int.from_bytes(body[:5], "big")) == (HEADERS, len(body) - 5), body
                body = body[5:]
            yield body


def udp(address, exchanges, timeout):
    """Yields the answers to datagrams. Each flow sends one datagram per item of `exchanges()`."""
    while True:
        with socket.socket(type=socket.SOCK_DGRAM) as flow:
            flow.settimeout(timeout)
            flow.connect((address, PORT))
            for _ in exchanges():
                flow.send(b"x")
                try:
                    yield flow.recv(2000)
                except TimeoutError:
                    yield b'{"version": "lost"}'


def clients(address, hostname, plain_hostname, root):
    def tls(protocol):
        return lambda: secure(address, hostname, root, protocol)

    def plain(port):
        return lambda: socket.create_connection((address, port), TIMEOUT)

    return {
        "https": lambda: http1(tls("http/1.1"), hostname),
        "http2": lambda: http2(tls("h2"), hostname, "https", "text/plain"),
        "grpc": lambda: http2(tls("h2"), hostname, "https", "application/grpc"),
        "plain-grpc": lambda: http2(plain(80), plain_hostname, "http", "application/grpc"),
        "tcp": lambda: http1(plain(PORT), "any"),
        "udp": lambda: udp(address, lambda: range(1), TIMEOUT),
        "udp-flow": lambda: udp(address, itertools.count, 2),
    }


def drive(client, counts, started, stop):
    deadline = time.monotonic() + MAX_SECONDS
    answers = client()
    while True:
        last = stop.wait(0.05) or time.monotonic() > deadline
        try:
            counts[json.loads(next(answers))["version"]] += 1
        except Exception as error:
            counts[f"{time.strftime('%T')} {error!r}"] += 1
            answers = client()
        started.set()
        if last:
            return


def main(hostname, plain_hostname, root, *addresses):
    stop, result, threads = threading.Event(), {}, []
    for address in addresses:
        for kind, client in clients(address, hostname, plain_hostname, root).items():
            started, counts = (
                threading.Event(),
                result.setdefault(f"{kind} via {address}", Counter()),
            )
            threads.append(threading.Thread(target=drive, args=(client, counts, started, stop)))
            threads[-1].start()
            started.wait()
    print("running", flush=True)
    sys.stdin.read()
    stop.set()
    for thread in threads:
        thread.join()
    json.dump(result, sys.stdout)


if __name__ == "__main__":
    main(*sys.argv[1:])
