"""Stands in for AWS on the lab's client host, and runs under moto's Python.

It checks the signature of each request with a SigV4 of its own, and passes the request to moto. It
adds what moto lacks: lifecycle actions, and the container's and the instance's credentials. A test
drives it by lines of JSON, [METHOD, ARGUMENTS...], each of which gets one line back.
"""

import hashlib
import hmac
import http.client
import json
import logging
import re
import sys
import threading
import uuid
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qsl

import boto3
from moto.server import ThreadedMotoServer

PORT = int(sys.argv[1])
MOTO_PORT = PORT + 1
REGION = sys.argv[2]
# Each key's id, with its secret and its session token.
KEYS = {
    "STATIC": ("static/secret+1", None),
    "CONTAINER": ("container-secret", "container/token=="),
    "INSTANCE": ("instance-secret", "instance/token=="),
}
AUTHORIZATION = re.compile(
    r"AWS4-HMAC-SHA256 Credential=(\w+)/(\S+), ?SignedHeaders=(\S+), ?Signature=(\w+)"
)
SERVICES = {"AmazonSQS": "sqs", "AWSEvents": "events", "": "autoscaling"}


def signer_of(request, body):
    """Returns the id of the key that signed the request, or None if the signature is wrong."""
    found = AUTHORIZATION.fullmatch(request.headers.get("Authorization", ""))
    if not found or found[1] not in KEYS:
        return None
    key_id, scope, signed, signature = found.groups()
    secret, token = KEYS[key_id]
    stamp = request.headers["X-Amz-Date"]
    service = SERVICES[request.headers.get("X-Amz-Target", "").partition(".")[0]]
    names = sorted(signed.split(";"))
    needed = {"host", *(name.lower() for name in request.headers if name.startswith("X-Amz-"))}
    if (
        scope != f"{stamp[:8]}/{REGION}/{service}/aws4_request"
        or request.headers.get("X-Amz-Security-Token") != token
        or not needed <= set(names)
    ):
        return None
    headers = "".join(f"{name}:{','.join(request.headers.get_all(name))}\n" for name in names)
    digest = hashlib.sha256(body).hexdigest()
    canonical = "\n".join(["POST", request.path, "", headers, ";".join(names), digest])
    text = f"AWS4-HMAC-SHA256\n{stamp}\n{scope}\n{hashlib.sha256(canonical.encode()).hexdigest()}"
    key = f"AWS4{secret}".encode()
    for part in [*scope.split("/"), text]:
        key = hmac.digest(key, part.encode(), "sha256")
    return key_id if key.hex() == signature else None


def credentials(key_id):
    secret, token = KEYS[key_id]
    document = {"AccessKeyId": key_id, "SecretAccessKey": secret, "Token": token}
    return json.dumps(document | {"Expiration": "2100-01-01T00:00:00Z"})


class Account:
    """The state of the fake account. A test calls these methods through standard input."""

    def __init__(self):
        self.clients = {}
        self.calls = []
        self.actions = {}
        self.throttled = set()
        self.gate_is_open = True

    def call(self, service, method, arguments):
        if service not in self.clients:
            self.clients[service] = boto3.client(
                service,
                REGION,
                endpoint_url=f"http://127.0.0.1:{MOTO_PORT}",
                aws_access_key_id="test",
                aws_secret_access_key="test",
            )
        return getattr(self.clients[service], method)(**arguments)

    def emit(self, source, kind, detail):
        entry = {"Source": source, "DetailType": kind, "Detail": json.dumps(detail)}
        self.call("events", "put_events", {"Entries": [entry]})

    def start_action(self, group, instance, verb):
        """Makes the instance wait at the group's hook for "launch" or "terminate"."""
        transition = "autoscaling:EC2_INSTANCE_" + verb.upper().removesuffix("E") + "ING"
        hooks = self.call(
            "autoscaling", "describe_lifecycle_hooks", {"AutoScalingGroupName": group}
        )
        (hook,) = [
            one for one in hooks["LifecycleHooks"] if one["LifecycleTransition"] == transition
        ]
        names = {
            "AutoScalingGroupName": group,
            "LifecycleHookName": hook["LifecycleHookName"],
            "LifecycleActionToken": str(uuid.uuid4()),
        }
        self.actions[instance] = {"names": names, "heartbeats": 0, "result": None}
        detail = names | {"EC2InstanceId": instance, "LifecycleTransition": transition}
        self.emit("aws.autoscaling", f"EC2 Instance-{verb} Lifecycle Action", detail)

    def action(self, instance):
        return self.actions[instance]

    def take_calls(self):
        """Returns and forgets the calls so far, each as [the key's id, the call's name]."""
        calls, self.calls = self.calls, []
        return calls

    def throttle_once(self, *names):
        self.throttled.update(names)

    def set_gate(self, is_open):
        """Sets whether GET /gate succeeds."""
        self.gate_is_open = is_open


account = Account()


class RequestHandler(BaseHTTPRequestHandler):
    """Checks each request's signature, and answers it or passes it on to moto."""

    def log_message(self, *_):
        pass

    def respond(self, status, body=""):
        data = body.encode()
        try:
            self.send_response(status)
            self.send_header("Content-Length", str(len(data)))
            self.end_headers()
            self.wfile.write(data)
        except ConnectionError:
            pass  # A watcher was killed in mid-poll.

    def refuse(self, status, code, message):
        if "X-Amz-Target" in self.headers:
            return self.respond(status, json.dumps({"__type": code, "message": message}))
        error = f"<Error><Code>{code}</Code><Message>{message}</Message></Error>"
        return self.respond(status, f"<ErrorResponse>{error}</ErrorResponse>")

    def do_PUT(self):
        lifetime = self.headers["X-aws-ec2-metadata-token-ttl-seconds"]
        self.respond(
            *((200, "session") if self.path == "/latest/api/token" and lifetime else (400,))
        )

    def do_GET(self):
        pages = {"/gate": "open"} if account.gate_is_open else {}
        if self.headers["Authorization"] == "container-password":
            pages["/container"] = credentials("CONTAINER")
        if self.headers["X-aws-ec2-metadata-token"] == "session":
            pages["/latest/meta-data/placement/region"] = REGION
            pages["/latest/meta-data/iam/security-credentials/"] = "role"
            pages["/latest/meta-data/iam/security-credentials/role"] = credentials("INSTANCE")
        self.respond(*((200, pages[self.path]) if self.path in pages else (401,)))

    def do_POST(self):
        body = self.rfile.read(int(self.headers["Content-Length"]))
        signer = signer_of(self, body)
        if signer is None:
            return self.refuse(403, "SignatureDoesNotMatch", "The signature is wrong.")
        target = self.headers.get("X-Amz-Target")
        fields = {} if target else dict(parse_qsl(body.decode()))
        name = target.partition(".")[2] if target else fields["Action"]
        account.calls.append([signer, name])
        if name in account.throttled:
            account.throttled.discard(name)
            return self.refuse(400, "ThrottlingException" if target else "Throttling", "Slow down.")
        if name in ("RecordLifecycleActionHeartbeat", "CompleteLifecycleAction"):
            return self.handle_lifecycle_call(name, fields)
        if name == "ReceiveMessage":
            # Keep polls short. moto hands messages to a poll for as long as it lasts, even if its
            # watcher has ended.
            body = json.dumps(json.loads(body) | {"WaitTimeSeconds": 1}).encode()
        moto = http.client.HTTPConnection("127.0.0.1", MOTO_PORT)
        moto.request("POST", "/", body, dict(self.headers) | {"Content-Length": str(len(body))})
        response = moto.getresponse()
        return self.respond(response.status, response.read().decode())

    def handle_lifecycle_call(self, name, fields):
        action = account.actions.get(fields["InstanceId"])
        if not action or action["result"] or not action["names"].items() <= fields.items():
            return self.refuse(400, "ValidationError", "No active Lifecycle Action found")
        if name == "CompleteLifecycleAction":
            action["result"] = fields["LifecycleActionResult"]
        else:
            action["heartbeats"] += 1
        return self.respond(200, f"<{name}Response><{name}Result/></{name}Response>")


def main():
    logging.getLogger("werkzeug").setLevel(logging.ERROR)
    ThreadedMotoServer("127.0.0.1", MOTO_PORT, verbose=False).start()
    server = ThreadingHTTPServer(("", PORT), RequestHandler)
    threading.Thread(target=server.serve_forever, daemon=True).start()
    for line in sys.stdin:
        method, *arguments = json.loads(line)
        try:
            reply = {"result": getattr(account, method)(*arguments)}
        except Exception as error:
            reply = {"error": repr(error)}
        print(json.dumps(reply, default=str), flush=True)


main()
