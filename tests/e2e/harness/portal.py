"""Drives the scenarios of tests/portal in headless Chromium."""

import json
import os
import subprocess

from .system import BUILD, CHECKOUT, DEADLINE, PATH


def browser_env(home):
    wishes = {
        key: os.environ[key] for key in ("CHROMIUM", "SPILLWAY_SCREENSHOTS") if key in os.environ
    }
    return PATH | wishes | {"HOME": str(home), "SPILLWAY_BUILD": str(BUILD)}


def play(stack, scenario, *more_parties, **actions):
    """Runs the scenario, and answers each line that it prints with that action's result."""
    parties = {each.name: each for each in (stack.admin, stack.site, *stack.credit, *more_parties)}

    def cli(party, *words):
        """Its output with the line ends as they are."""
        with parties[party].in_background(*words) as command:
            command.stdout.reconfigure(newline="")
            output = command.stdout.read()
            assert command.wait(DEADLINE) == 0, command.stderr.read()
        return output

    actions |= {"url": lambda: stack.ledger.url, "cli": cli}
    with subprocess.Popen(
        ["node", CHECKOUT / f"tests/portal/{scenario}.mjs"],
        env=browser_env(stack.dir),
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        text=True,
    ) as browser:
        for line in browser.stdout:
            name, *arguments = json.loads(line)
            print(json.dumps(actions[name](*arguments)), file=browser.stdin, flush=True)
    assert browser.returncode == 0, "the scenario failed, and its standard error says how"
