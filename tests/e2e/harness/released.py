"""The installation whose files tests/released/ holds. Its keys follow from fixed seeds."""

import base64
import hashlib
import json

from .chain import Chain
from .clock import Clock
from .market import Party
from .system import CHECKOUT, run

RELEASED = CHECKOUT / "tests/released"
PKCS8_ED25519 = bytes.fromhex("302e020100300506032b657004220420")


def seed_of(name):
    """As `SecretKey::from_seed` has it."""
    return hashlib.sha256(f"released {name}".encode()).hexdigest()


def write_key(file, name):
    """Returns the public key."""
    text = base64.b64encode(PKCS8_ED25519 + bytes.fromhex(seed_of(name))).decode()
    label = "PRIVATE KEY-----"
    file.touch(0o600)
    file.write_text(f"-----BEGIN {label}\n{text}\n-----END {label}\n")
    return run("openssl", "pkey", "-pubout", "-in", file).stdout


class Installation:
    """Making one starts only the chain's node. It sells there and on a ledger."""

    def __init__(self, stack, unix_time):
        self.stack = stack
        stack.expects_codes = False
        self.clock = Clock(stack)
        self.clock.set(unix_time)
        for env in (stack.lab.env, stack.daemon.env, stack.ledger.env, stack.client_env):
            env |= self.clock.env
        self.ana = Party(stack, "ana")  # A member of acme.
        self.stranger = stack.add_tenant("stranger")  # Whom the site does not serve.
        for party in (stack.admin, stack.site, self.ana, *stack.credit):
            party.public_key.write_text(write_key(party.key, party.name))
        self.chain = Chain(stack, seed_of, node={})  # Only a simulated chain can be saved.
        stack.config["chain"] |= {"currency": "USD", "rate": "1"}
        stack.config["metering"]["interval"] = "10s"
        self.zenith_pinned = stack.dir / "zenith.pinned.pub"
        self.zenith_pinned.write_text(stack.zenith.public_key.read_text())
        stack.config["tenants"]["zenith"]["key"] = self.zenith_pinned

    def start_slurm(self):
        self.stack.start_slurm("SlurmdTimeout=0")  # The clock steps.

    def rotate(self, party):
        write_key(party.key.with_suffix(".key.next"), f"{party.name} next")
        party("key", "rotate", party.key)
        party.public_key = party.key.with_suffix(".key.first.pub")

    def rotate_as_before(self):
        """Leaves the keys that `rotate` left. The handovers are among the released files."""
        for party in (self.stack.site, self.stack.zenith):
            party.public_key = party.key.with_suffix(".key.first.pub")
            party.public_key.write_text(
                write_key(party.key.with_suffix(".key.previous"), party.name)
            )
            next_key = write_key(party.key, f"{party.name} next")
            party.key.with_suffix(".key.pub").write_text(next_key)

    def ledgers_view(self):
        """What its users can ask of the ledger."""
        stack = self.stack
        jobs = [stack.admin.json("show", job["id"]) for job in stack.admin.json("jobs")]
        return {
            "jobs": {job["name"]: job for job in jobs},
            "balances": stack.admin.json("ledger", "balances"),
            "accounts": {name: stack.admin.json("account", name) for name in ("acme", "hilltop")},
            "members": stack.acme.json("member", "list"),
            "statements": stack.site.json("statements"),
            "usage": stack.site.usage(),
        }

    def journals_view(self):
        """What the operator can ask of the journal, with no daemon."""
        stack = self.stack
        stack.daemon.command()
        where = ("--config", stack.daemon.file, "--market", "ledger")
        audit = stack.daemon.site("audit", "--json").stdout
        return {
            "usage": stack.site("usage", "export", "--format", "jws", *where).splitlines(),
            "chain_usage": list(self.chain.verified_records()),
            "statements": stack.site.json("statements", *where),
            "audit": [json.loads(line) for line in audit.splitlines()],
        }
