"""A mail server on loopback, which keeps what it is given."""

import email
import email.policy
import re

from aiosmtpd.controller import Controller

from .system import reserve_ports, wait_for


class MailServer:
    def __init__(self, stack, **options):
        self.port, lock = reserve_ports()
        stack.cleanup.enter_context(lock)
        self.options = options
        self.messages = []
        self.refused = set()
        self.controller = None
        stack.ledger.options += ["--smtp", f"smtp://localhost:{self.port}"]
        stack.ledger.options += ["--mail-from", "market@example.org"]
        stack.cleanup.callback(self.stop)
        self.start()

    def start(self):
        self.controller = Controller(
            self, "127.0.0.1", self.port, server_hostname="mail", ready_timeout=60, **self.options
        )
        self.controller.start()

    def stop(self):
        if self.controller:
            self.controller.stop()
        self.controller = None

    async def handle_RCPT(self, server, session, envelope, address, options):
        if address in self.refused:
            return "450 come back later"
        envelope.rcpt_tos.append(address)
        return "250 OK"

    async def handle_DATA(self, server, session, envelope):
        message = email.message_from_bytes(envelope.content, policy=email.policy.default)
        assert envelope.rcpt_tos == [message["To"]]
        self.messages.append(message)
        return "250 OK"

    def about(self, words):
        return [each for each in self.messages if words in each["Subject"]]

    def receives(self, words):
        return wait_for(f"mail about {words}", lambda: self.about(words))[-1]

    def confirm(self, party, address):
        party("mail", "add", address)
        (message,) = wait_for("a code", lambda: [m for m in self.messages if m["To"] == address])
        party("mail", "confirm", re.search(r"mail confirm (\w+)", message.get_content())[1])
