"""The .deb under a real systemd, by the commands of the operator's page."""

import json
import re

import pytest

from harness.machine import booted
from harness.manual import commands_of_the_manual
from harness.system import BUILD, CHECKOUT, run, wait_for

SLURM = "export SLURM_CONF=/srv/lab/etc/slurm.conf"
TENANT = "export SPILLWAY_LEDGER=http://127.0.0.1:7420 SPILLWAY_KEY=/etc/spillway/trial.key"


def exposure_of(machine, unit):
    return float(
        re.search(r"exposure level .*: ([\d.]+)", machine(f"systemd-analyze security {unit}"))[1]
    )


@pytest.mark.slow
def test_five_commands_lead_to_a_settled_job_and_an_upgrade_disturbs_none():
    env = {"SPILLWAY_BUILD": str(BUILD)}
    first, second = (
        run(CHECKOUT / "deploy/package", revision, env=env, timeout=900).stdout.strip()
        for revision in ("0~test1", "0~test2")
    )
    with booted() as machine:
        machine(f"useradd --create-home operator1; cp {first} ~operator1/")
        machine(f"{CHECKOUT}/deploy/slurm-lab up /srv/lab")
        commands = commands_of_the_manual()
        assert len(commands) == 5
        for command in commands:
            command = command.replace("apt install", "apt --yes install")
            user = None if command.startswith("sudo ") else "operator1"
            print(
                machine(
                    f"{SLURM} SUDO_USER=operator1; cd ~operator1; {command.removeprefix('sudo ')}",
                    user,
                )
            )

        def tenant(words):
            return machine(f"{TENANT}; cd; spillway {words}", "operator1")

        def job(number):
            return json.loads(tenant(f"show {number} --json"))

        def unit(name):
            return machine(f"systemctl show --value -p {name} spillwayd").strip()

        assert job(1)["state"] == "completed" and job(1)["cost"] is not None
        assert "0 failure(s)" in machine("spillway site doctor --wait 120s")
        for page in ("spillway", "spillwayd", "spillwayd.toml", "spillway-ledger"):
            assert "SEE ALSO" in machine(
                f"dpkg --fsys-tarfile {first} | tar -xO --wildcards '*/{page}.?.gz' | zcat"
                " | man --warnings -l - 2>warnings; [ ! -s warnings ]"
            )

        before, beat = unit("MainPID"), unit("WatchdogTimestampMonotonic")
        wait_for("the watchdog", lambda: unit("WatchdogTimestampMonotonic") != beat)
        machine("sed -i.good s/max_jobs/max_job/ /etc/spillway/spillwayd.toml")
        machine("if systemctl reload spillwayd; then false; fi")
        machine(
            "mv /etc/spillway/spillwayd.toml{.good,}; systemctl reload spillwayd spillway-ledger"
        )
        assert unit("MainPID") == before

        script = "echo started; until [ -e /srv/released ]; do sleep 0.5; done; sleep 1"
        number = tenant(f"submit --wrap '{script}'").strip()
        wait_for("the job to run", lambda: job(number)["state"] == "running")
        machine(f"apt-get --yes install {second}; touch /srv/released")
        assert unit("MainPID") not in ("0", before)
        tenant(f"wait {number}")
        assert tenant(f"logs {number}") == "started\n" and float(job(number)["cost"]) > 0
        tenant("usage export --format jws >usage.jws")
        tenant("usage verify usage.jws --key /etc/spillway/site.key.pub")

        machine("mv /etc/spillway/site.key /etc/spillway/kept.key")
        override = "[Service]\\nLoadCredential=site.key:/etc/spillway/kept.key\\n"
        machine(
            f"cd /etc/systemd/system; mkdir spillwayd.service.d; "
            f"printf '{override}' >spillwayd.service.d/key.conf"
        )
        machine("systemctl daemon-reload; systemctl restart spillwayd")
        tenant("submit --wait --wrap true")

        exposures = {name: exposure_of(machine, name) for name in ("spillwayd", "spillway-ledger")}
        print("exposure:", exposures)
        assert exposures["spillwayd"] <= 4 and exposures["spillway-ledger"] <= 2
        machine("apt-get --yes purge spillway; [ -s /var/lib/spillway/journal.db ]")
        assert unit("ActiveState") == "inactive"
