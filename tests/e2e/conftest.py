"""The fixtures, the logs of a test that fails, and the order of the tests."""

import signal

import pytest

pytest.register_assert_rewrite("harness")

from harness.fixtures import fresh, prefix, site  # noqa: E402, F401
from harness.system import run  # noqa: E402

# A shell starts background commands with Ctrl-C ignored, which the programs would inherit.
if signal.getsignal(signal.SIGINT) == signal.SIG_IGN:
    signal.signal(signal.SIGINT, signal.default_int_handler)


@pytest.fixture
def stack(fresh):  # noqa: F811
    """A running installation, with munge and no accounting."""
    return fresh.up()


def make_certificate(path, subject, *options):
    key = path.with_suffix(".key")
    run(
        *("openssl", "req", "-x509", "-newkey", "ed25519", "-noenc", "-days", "2"),
        *("-subj", f"/CN={subject}", "-keyout", key, "-out", path, *options),
    )
    return key


@pytest.fixture
def secure(fresh):  # noqa: F811
    """The ledger has a certificate from a private CA, and the daemon has yet to start."""
    ca, certificate = fresh.dir / "ca.pem", fresh.dir / "tls.pem"
    ca_key = make_certificate(ca, "Test CA")
    names = ("-addext", "subjectAltName=DNS:localhost")
    key = make_certificate(certificate, "localhost", "-CA", ca, "-CAkey", ca_key, *names)
    fresh.ledger.options = ["--tls-cert", certificate, "--tls-key", key]
    fresh.ledger.url = f"https://localhost:{fresh.ledger.port}"
    fresh.config["ledger"]["ca_file"] = fresh.client_env["SPILLWAY_CA_FILE"] = str(ca)
    return fresh.start_slurm().start_market()


@pytest.hookimpl(hookwrapper=True)
def pytest_runtest_setup(item):
    yield
    item.stack = item.funcargs.get("fresh")


@pytest.hookimpl(hookwrapper=True)
def pytest_runtest_makereport(item):
    report = (yield).get_result()
    if report.failed and getattr(item, "stack", None):
        report.sections += item.stack.log_tails().items()


def pytest_collection_modifyitems(items):
    """xdist deals tests out in pairs, so each slow one goes first with a quick one behind it."""
    slow = [item for item in items if item.get_closest_marker("slow")]
    quick = [item for item in items if item not in slow]
    items[:] = [item for pair in zip(slow, quick) for item in pair]
    items += slow[len(quick) :] + quick[len(slow) :]
