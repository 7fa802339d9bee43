"""The manual's recipe for a notebook, with a real JupyterLab and headless Chromium."""

import os
import re

import pytest

from harness.streams import Running, interactive
from harness.system import CHECKOUT, PATH, run, wait_for

JUPYTER = "/opt/spillway-jupyter"
OFFLINE = """c.LabApp.news_url = None
c.LabApp.check_for_updates_class = "jupyterlab.NeverCheckForUpdate"
c.LabApp.extension_manager = "readonly"
"""


@pytest.mark.slow
def test_a_cell_runs_in_the_job(site):
    setup = site.config["site"]["setup_script"] = site.dir / "setup.sh"
    setup.write_text(
        f"export PATH={JUPYTER}/bin:$PATH PYTHONPATH={JUPYTER}\n"
        f"export JUPYTER_PATH={JUPYTER}/share/jupyter\n"
        f"export JUPYTERLAB_DIR={JUPYTER}/share/jupyter/lab JUPYTER_CONFIG_PATH={site.dir}\n"
    )
    (site.dir / "jupyter_lab_config.py").write_text(OFFLINE)
    stack = interactive(site).up()
    stack.client_env["PATH"] = f"{stack.bin}:{PATH['PATH']}"

    # The job and the tenant share this machine, so they need two ports.
    there, here = stack.free_port(), stack.free_port()
    page = (CHECKOUT / "docs/tenant/inside.md").read_text()
    recipe = re.search(r"## A notebook\n\n```sh\n(.*?)```", page, re.DOTALL)[1]
    for before, port in ((":", here), ("--port=", there), ('"$id" ', f"{here}:{there}")):
        assert f"{before}8888" in recipe
        recipe = recipe.replace(f"{before}8888", f"{before}{port}")
    tenant = Running(stack.acme, "-c", recipe, program="/bin/sh")
    url = tenant.says(r"Open (\S+)\n")
    tenant.says("now leads")
    job = stack.acme.job("1")
    wait_for("JupyterLab", lambda: "is running at" in job.logs())

    cell = "import os; print(6 * 7, os.environ['SPILLWAY_JOB_ID'], os.getcwd())"
    env = {"HOME": str(stack.dir)} | {
        key: os.environ[key] for key in {"CHROMIUM"} & set(os.environ)
    }
    said = run("node", CHECKOUT / "tests/portal/notebook.mjs", url, cell, env=env, timeout=400)
    assert said.stdout.split() == ["42", "1", str(job.folder)]
    assert (job.folder / "Untitled.ipynb").exists()
    job.cancel()
    assert "has ended" in tenant.ends(1)
    stack.audit()
