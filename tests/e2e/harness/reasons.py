"""Tests tell reasons apart by their codes. Of a sentence they check only the data in it."""


def has_reason(shown, code, *data):
    """`shown` is a job or a task as JSON, and `data` the numbers and names that it must quote."""
    return shown["reason_code"] == code and all(str(each) in shown["reason"] for each in data)


def check_reason(shown, code, *data):
    assert has_reason(shown, code, *data), f"its reason is not {code} with {data}: {shown}"
    return shown


def check_codes(shown):
    """Each reason, of a job and of its tasks and events, has a code of its own."""
    for part in (shown, *shown.get("tasks", ()), *shown.get("timeline", ())):
        if part.get("reason") and part.get("reason_code") in (None, "none", "other"):
            # A failed assertion would only make the caller look again, and be forgotten.
            raise ValueError(f"a reason has no code: {part}")
