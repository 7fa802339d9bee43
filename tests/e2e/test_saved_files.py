"""Each file that people edit, as editors save it: the clean file's result, or the cause."""

import pytest

from harness.system import run

SCRIPT = """#!/bin/sh
#SBATCH --job-name=größe --time=01:30:00
#SBATCH --mem=1G --output="lög %j.txt"
"""
MANIFEST = """apiVersion: v1
kind: Pod
metadata:
  name: p
spec:
  containers:
    - {name: c, image: box, args: [größe]}
"""


@pytest.fixture
def file(fresh):
    (fresh.dir / "Büro 資料").mkdir()
    return fresh.dir / "Büro 資料" / "Prüfung"


def hold(file, text, read, **refused):
    """`refused` has the words of each refusal, by its form. Other forms must change nothing."""

    def result(content):
        file.write_bytes(content if isinstance(content, bytes) else content.encode())
        return read()

    clean = result(text)
    assert clean.returncode == 0 and clean.stdout, clean.stderr
    forms = {
        "crlf": text.replace("\n", "\r\n"),
        "mixed": text.replace("\n", "\r\n", 1),
        "bom": "\ufeff" + text,
        "blank_lines": text.replace("\n", "\n\n \n"),
        "trailing_blanks": text.replace("\n", "  \n"),
        "no_last_newline": text.rstrip("\n"),
        "cr": text.replace("\n", "\r"),
        "utf16": text.encode("utf-16"),
    }
    for form, content in forms.items():
        done = result(content)
        if form in refused:
            assert done.returncode == 1 and refused[form] in done.stderr, (form, done.stderr)
            assert file.name in done.stderr
        else:
            assert (done.returncode, done.stdout) == (0, clean.stdout), (form, done.stderr)
    return result


def test_a_script(stack, file):
    def read():
        done = stack.acme.attempt("submit", "--dry-run", file)
        assert done.returncode != 0 or "größe" in done.stdout
        return done

    result = hold(file, SCRIPT, read, cr="carriage return", utf16="UTF-16")
    assert result(SCRIPT.replace("1G", "1g")).stdout == result(SCRIPT).stdout
    assert "capitals" in result(SCRIPT + "#sbatch -c 2\n").stderr
    assert "--time" in result(SCRIPT.replace("--time", "--Time")).stderr


def test_a_manifest(fresh, file):
    def read():
        return fresh.acme.attempt("translate", file)

    result = hold(file, MANIFEST, read, cr="carriage return", utf16="UTF-16")
    assert "did you mean Pod?" in result(MANIFEST.replace("Pod", "POD")).stderr
    assert "image?" in result(MANIFEST.replace("image", "Image")).stderr
    for spot in ("kind: ", "  name: ", "\n  "):
        pasted = MANIFEST.replace(spot, spot.replace(" ", "\u00a0"))
        assert "no-break space" in result(pasted).stderr, spot


def test_the_config(stack, file):
    def read():
        return run(stack.bin / "spillway", "site", "limits", "--config", file, check=False)

    text = "# Hügel\n" + stack.daemon.file.read_text()
    result = hold(file, text, read, cr="carriage return", utf16="UTF-8")
    assert "state_dir" in result(text.replace("state_dir", "State_Dir")).stderr


def test_keys_and_usage(stack, file):
    for _ in range(2):
        stack.acme.submit("sleep 1", "--project=größe").completes()
    stack.audit()
    usage, attempt = stack.dir / "usage.jws", stack.acme.attempt

    def verify(records, key):
        return lambda: attempt("usage", "verify", records, "--key", key, "--json")

    public = stack.site.public_key
    hold(file, stack.acme.key.read_text(), lambda: attempt("balance", "--key", file), utf16="UTF-8")
    hold(file, public.read_text(), verify(usage, file), utf16="UTF-8")
    hold(file, usage.read_text(), verify(file, public), cr="carriage return", utf16="UTF-16")
