"""A container image that the test builds itself, from Debian's static BusyBox."""

import hashlib
import io
import json
import shutil
import tarfile
from pathlib import Path

from .system import PATH, run

IMAGE = "registry.test/lab/box:1"
SETTINGS = {
    "Entrypoint": ["/bin/printf", "[%s]\\n"],
    "Cmd": ["the image's own argument"],
    "Env": ["PATH=/bin", "FROM_IMAGE=yes"],
}


def apptainer():
    found = shutil.which("apptainer", path=PATH["PATH"] + ":/opt/spillway-apptainer/bin")
    assert found, "deploy/install-apptainer has not run"
    return Path(found)


def tar_of(files, folders=(), links=()):
    """Files by name and content, and links to BusyBox."""
    buffer = io.BytesIO()
    with tarfile.open(fileobj=buffer, mode="w") as archive:
        for names, kind in ((folders, tarfile.DIRTYPE), (links, tarfile.SYMTYPE), (files, None)):
            for name in names:
                entry = tarfile.TarInfo(name)
                entry.mode, entry.type = 0o755, kind or tarfile.REGTYPE
                entry.linkname = "busybox" if kind == tarfile.SYMTYPE else ""
                entry.size = 0 if kind else len(files[name])
                archive.addfile(entry, None if kind else io.BytesIO(files[name]))
    return buffer.getvalue()


def layer_and_config():
    programs = set(run("/bin/busybox", "--list").stdout.split()) - {"busybox"}
    layer = tar_of(
        {"bin/busybox": Path("/bin/busybox").read_bytes(), "etc/image": b"the test's image\n"},
        folders=("app", "bin", "etc"),
        links=[f"bin/{name}" for name in sorted(programs)],
    )
    layers = {"type": "layers", "diff_ids": ["sha256:" + hashlib.sha256(layer).hexdigest()]}
    config = {"architecture": "amd64", "os": "linux", "config": SETTINGS, "rootfs": layers}
    return layer, json.dumps(config).encode()


def build(folder):
    """Converts it from Docker's format, as a pull does, and returns the folder that it became."""
    layer, config = layer_and_config()
    index = json.dumps([{"Config": "config.json", "Layers": ["layer.tar"]}]).encode()
    archive = folder / "image.tar"
    archive.write_bytes(tar_of({"manifest.json": index, "config.json": config, "layer.tar": layer}))
    command = (apptainer(), "build", "--sandbox", folder / "image", f"docker-archive:{archive}")
    run(*command, env={"APPTAINER_CACHEDIR": str(folder / "image-cache")})
    return folder / "image"


def offer_containers(stack, **settings):
    """Before the site starts. Nothing may be pulled, so no test reaches a registry."""
    local = {json.dumps(IMAGE): build(stack.dir)}
    stack.config["containers"] = {"apptainer": apptainer(), "allow": [], "local": local} | settings
    return stack
