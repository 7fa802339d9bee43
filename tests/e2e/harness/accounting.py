"""Other people's programs that read our exports."""

import csv
import io
from xml.etree import ElementTree

from .bills import micros
from .system import run

VALIDATOR = "/opt/spillway-focus-validator"
# The conditions of FOCUS's rules that hold for us.
WHAT_WE_DO = ",".join(
    f"{each}_SUPPORTED"
    for each in (
        *(
            "ACCOUNT_NAMING",
            "MULTIPLE_PRICING_CATEGORIES",
            "NEGOTIATED_PRICING",
            "PUBLIC_PRICE_LIST",
        ),
        *(
            "USAGE_MEASUREMENT",
            "UNIT_PRICING",
            "SUB_ACCOUNT",
            "RESOURCE_TYPE_ASSIGNMENT",
            "TAGGING",
        ),
        "BILLING_BASED_ON_PROVISIONED_RESOURCES",
    )
)


def rows_of(text):
    return list(csv.DictReader(io.StringIO(text)))


def hledger_balances(journal, *query):
    """Millionths by account, with a debit above zero."""
    words = ("hledger", "-f", journal, "balance", "--flat", "--no-total", "-Ocsv", *query)
    rows = rows_of(run(*words, env={"LC_ALL": "C.UTF-8"}).stdout)
    return {row["account"]: micros(row["balance"].split()[0]) for row in rows}


def focus_failures(export):
    """The rules that the FinOps Foundation's validator fails, and how many it has passed."""
    report = export.with_suffix(".xml")
    run(
        *(
            "/opt/spillway-python312/bin/python",
            "-m",
            "focus_validator.main",
            "--data-file",
            export,
        ),
        *("--validate-version=1.2", "--block-download", "--applicability-criteria", WHAT_WE_DO),
        *("--output-type=unittest", "--output-destination", report),
        env={"PYTHONPATH": VALIDATOR, "HOME": str(export.parent)},
        cwd=VALIDATOR,  # It opens its list of currencies by a relative path.
        timeout=600,
    )
    cases = list(ElementTree.parse(report).iter("testcase"))
    failed = {
        case.get("name").split()[0]
        for case in cases
        if case.find("failure") is not None or case.find("error") is not None
    }
    return failed, sum(len(case) == 0 for case in cases)
