"""Schemathesis makes calls up from the OpenAPI file, and holds each answer against it."""

import base64
import hashlib
import http.client
import json
import os
import re
import secrets
import time
from contextlib import closing

import pytest
from cryptography.hazmat.primitives import serialization

from harness.postgres import Cluster
from harness.relay import Liar, Lie
from harness.system import CHECKOUT, run

OPENAPI = CHECKOUT / "ledger/openapi.json"
SCHEMATHESIS = "/opt/spillway-schemathesis"
# A proxy signs each call, and no schema can say which texts are signed documents or known names.
UNCHECKED = "ignored_auth,missing_required_header,positive_data_acceptance"
SETTINGS = """
[generation]
allow-extra-parameters = false
[parameters]
"path.id" = "2"
"path.task" = 1
"""


def base64url(data):
    return base64.urlsafe_b64encode(data).rstrip(b"=").decode()


def authorization(party, call):
    key = serialization.load_pem_private_key(party.key.read_bytes(), None)
    raw = key.public_key().public_bytes(serialization.Encoding.Raw, serialization.PublicFormat.Raw)
    header = {"alg": "EdDSA", "typ": "spillway-call+jws", "kid": base64url(raw)}
    text = ".".join(base64url(json.dumps(part).encode()) for part in (header, call))
    return f"Spillway {text}.{base64url(key.sign(text.encode()))}"


class Signing(Lie):
    """Passes each call on as that of a party whose role may make it."""

    def __getattr__(self, name):
        if name.startswith("do_"):
            return self.do_GET
        raise AttributeError(name)

    def do_GET(self):
        signer = self.server
        body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        uptime = signer.info["uptime_ms"] + int(1000 * (time.monotonic() - signer.asked_at))
        target = re.sub(r"\bwait=\d+", "wait=0", self.path)
        call = {"v": 1, "method": self.command, "target": target, "nonce": secrets.token_hex(8)}
        call |= {"body_sha256": hashlib.sha256(body).hexdigest()}
        call |= {"epoch": signer.info["epoch"], "uptime_ms": uptime}
        headers = {"Authorization": authorization(signer.party_for(self.command, target), call)}
        with closing(http.client.HTTPConnection("127.0.0.1", signer.target)) as ledger:
            ledger.request(self.command, target, body, headers)
            answer = ledger.getresponse()
            reply = answer.read()
        signer.statuses.append(answer.status)
        self.send_response(answer.status)
        for name, value in answer.getheaders():
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write(reply)

    do_POST = do_PUT = do_GET


def start_signer(stack):
    paths = json.loads(OPENAPI.read_text())["paths"]
    parties = {"tenant": stack.acme, "site": stack.site, "admin": stack.admin}

    def party_for(method, target):
        for path, operations in paths.items():
            if re.fullmatch(re.sub(r"\{\w+\}", "[^/]*", path), target.partition("?")[0]):
                roles = operations.get(method.lower(), {}).get("x-roles", [])
                return next(
                    (party for role, party in parties.items() if role in roles), stack.admin
                )
        return stack.admin

    signer = Liar(stack)
    with closing(http.client.HTTPConnection("127.0.0.1", signer.target)) as ledger:
        ledger.request("GET", "/v1/info")
        signer.info, signer.asked_at = json.load(ledger.getresponse()), time.monotonic()
    signer.RequestHandlerClass, signer.party_for, signer.statuses = Signing, party_for, []
    return signer


@pytest.mark.slow
def test_no_call_that_it_makes_up_fails_or_gets_an_answer_outside_the_file(fresh):
    """PostgreSQL is the stricter store about text and numbers."""
    cluster = Cluster(fresh.cleanup, "--fsync=off")
    fresh.use_postgres(cluster)
    stack = fresh.up()
    stack.acme.submit("echo done; sleep 1").completes()
    stack.acme.submit("true", "--array=0-1", "--hold")
    stack.daemon.stop()
    stack.ledger.stop()
    cluster.primary.sql("UPDATE spillway.sites SET daemon = ''")
    stack.ledger.start()

    (stack.dir / "schemathesis.toml").write_text(SETTINGS)
    signer, examples = start_signer(stack), os.environ.get("SPILLWAY_API_EXAMPLES")
    done = run(
        *("/usr/bin/python3", "-S", f"{SCHEMATHESIS}/bin/schemathesis", "run", OPENAPI),
        *("--url", signer.url, "--seed=1", "--checks=all", f"--exclude-checks={UNCHECKED}"),
        *("--phases", "coverage,fuzzing" if examples else "fuzzing", "--no-shrink"),
        "--generation-with-security-parameters=false",
        *("--max-examples", examples or 8, "--no-color"),
        env={"PYTHONPATH": SCHEMATHESIS, "no_proxy": "*"},
        cwd=stack.dir,
        check=False,
        timeout=3600,
    )
    assert done.returncode == 0, done.stdout[-60_000:] + done.stderr
    assert signer.statuses.count(200) > 100 > signer.statuses.count(401) / 2
    assert stack.admin.json("ledger", "balances")["trial_balance"]["balanced"]
