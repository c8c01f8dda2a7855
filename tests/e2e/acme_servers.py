"""The servers that an ACME order talks to, all on the lab's `client`.

Imported, it gives `pebble`. Run as a program, it is a DNS provider for example.org: a name server,
and the API of lego's provider httpreq. It is also an authority that is always too busy, and a CDN
whose port 80 redirects to https://origin.example.org.
"""

import base64
import contextlib
import http.server
import json
import socket
import ssl
import struct
import sys
import threading
from pathlib import Path

CLIENT = "198.18.0.2"
CURL = ("curl", "--silent", "--show-error", "--noproxy", "*", "--max-time", "10")
PEBBLE = f"https://{CLIENT}:14000/dir"
# This directory answers 429, and asks for an hour's pause.
BUSY = f"https://{CLIENT}:14001/dir"
DNS_API = f"http://{CLIENT}:8055"
DNS_PASSWORD = "correct-horse"
A, NS, SOA, TXT = 1, 2, 6, 16


@contextlib.contextmanager
def pebble(lab, addresses):
    """Runs an ACME authority that resolves hostnames as `addresses` says. The authority's own
    certificate is in api.pem, and the root of the certificates that it issues is in issuer.pem.
    """
    request = "req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -subj /CN=pebble"
    names = f"-addext subjectAltName=IP:{CLIENT}"
    lab.shell("client", f"openssl {request} {names} -keyout api.key -out api.pem")
    settings = {"listenAddress": f"{CLIENT}:14000", "managementListenAddress": f"{CLIENT}:15000"}
    settings |= {"certificate": "api.pem", "privateKey": "api.key", "httpPort": 80}
    (lab.folder / "pebble.json").write_text(json.dumps({"pebble": settings}))
    provider = ("/usr/bin/python3", "-c", Path(__file__).read_text(), json.dumps(addresses))
    authority = f"exec pebble -config pebble.json -dnsserver {CLIENT}:53 >pebble.log 2>&1"
    with (
        lab.background("client", *provider) as dns,
        lab.background("client", "sh", "-c", authority, env={"PEBBLE_VA_NOSLEEP": "1"}),
    ):
        assert dns.stdout.readline() == "running\n", dns.stderr.read()
        patient = ("--retry-connrefused", "--retry", 30, "--retry-delay", 1, "--cacert", "api.pem")
        lab.run("client", *CURL, *patient, "-o", "issuer.pem", f"https://{CLIENT}:15000/roots/0")
        yield


def encode_name(name):
    return b"".join(bytes([len(label)]) + label.encode() for label in name.split(".")) + b"\0"


def answer(query, records):
    labels, end = [], 12
    while query[end]:
        labels.append(query[end + 1 : end + 1 + query[end]].decode().lower())
        end += 1 + query[end]
    (kind,) = struct.unpack_from(">H", query, end + 1)
    found = records.get((".".join(labels), kind), [])
    head = query[:2] + struct.pack(">5H", 0x8580, 1, len(found), 0, 0) + query[12 : end + 5]
    return head + b"".join(struct.pack(">3HIH", 0xC00C, kind, 1, 0, len(d)) + d for d in found)


def handler_for(records):
    class Handler(http.server.BaseHTTPRequestHandler):
        def reply(self, status, body, headers=()):
            self.send_response(status)
            for name, value in (*headers, ("Content-Length", len(body))):
                self.send_header(name, value)
            self.end_headers()
            self.wfile.write(body.encode())

        def do_GET(self):
            if self.path.startswith("/.well-known/"):
                self.reply(301, "", [("Location", f"https://origin.example.org{self.path}")])
                return
            with Path("busy.log").open("a") as log:
                print(self.path, file=log)
            self.reply(429, '{"detail": "come back later"}', [("Retry-After", 3600)])

        def do_POST(self):
            body = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
            login = base64.b64decode(self.headers["Authorization"].split()[1]).decode()
            if login != f"uc:{DNS_PASSWORD}":
                self.reply(401, f"{login} is wrong")
                return
            texts = records.setdefault((body["fqdn"].rstrip("."), TXT), [])
            change = texts.append if self.path == "/present" else texts.remove
            change(bytes([len(body["value"])]) + body["value"].encode())
            self.reply(200, "")

        def log_message(self, *_):
            pass

    return Handler


def serve(addresses):
    name_server = encode_name("ns.example.org")
    records = {(name, A): [socket.inet_aton(address)] for name, address in addresses.items()}
    records["example.org", NS] = [name_server]
    records["example.org", SOA] = [name_server * 2 + struct.pack(">5I", 1, 1, 1, 1, 1)]
    cdn, api, busy = (
        http.server.HTTPServer((CLIENT, port), handler_for(records)) for port in (80, 8055, 14001)
    )
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain("api.pem", "api.key")
    busy.socket = context.wrap_socket(busy.socket, server_side=True)
    for server in (cdn, api, busy):
        threading.Thread(target=server.serve_forever, daemon=True).start()
    with socket.socket(type=socket.SOCK_DGRAM) as dns:
        dns.bind((CLIENT, 53))
        print("running", flush=True)
        while True:
            query, sender = dns.recvfrom(4096)
            dns.sendto(answer(query, records), sender)


if __name__ == "__main__":
    serve(json.loads(sys.argv[1]))
