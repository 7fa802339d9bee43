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
    assert found, "deploy/install-packages has not run"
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


def layer_and_config(text="the test's image", settings=None):
    programs = set(run("/bin/busybox", "--list").stdout.split()) - {"busybox"}
    layer = tar_of(
        {
            "bin/busybox": Path("/bin/busybox").read_bytes(),
            "etc/image": text.encode() + b"\n",
            "etc/passwd": b"root:x:0:0::/:/bin/sh\n",
            "etc/group": b"root:x:0:\n",
            "app/main": b'echo "main in $PWD: $*"\n',
        },
        folders=("app", "bin", "etc"),
        links=[f"bin/{name}" for name in sorted(programs)],
    )
    layers = {"type": "layers", "diff_ids": ["sha256:" + hashlib.sha256(layer).hexdigest()]}
    config = {"architecture": "amd64", "os": "linux", "rootfs": layers}
    config["config"] = SETTINGS | (settings or {})
    return layer, json.dumps(config).encode()


def build(folder, sif=None):
    """Converts it from Docker's format into a folder, or with the settings `sif` into a file."""
    layer, config = layer_and_config(settings=sif)
    index = json.dumps([{"Config": "config.json", "Layers": ["layer.tar"]}]).encode()
    archive = folder / "image.tar"
    archive.write_bytes(tar_of({"manifest.json": index, "config.json": config, "layer.tar": layer}))
    made = [folder / "image.sif"] if sif else ["--sandbox", folder / "image"]
    command = (apptainer(), "build", *made, f"docker-archive:{archive}")
    path = f"{PATH['PATH']}:{apptainer().parent}"
    run(*command, env={"APPTAINER_CACHEDIR": str(folder / "image-cache"), "PATH": path})
    return made[-1]


def give_nodes_a_driver(stack):
    """The lab's GPUs are not real. Here ldconfig names a library that passes for their driver."""
    folder = stack.dir / "driver"
    folder.mkdir()
    library = shutil.copy(next(Path("/usr/lib").glob("*/libz.so.1")), folder / "libcuda.so.1")
    (folder / "ldconfig").write_text(f"#!/bin/sh\necho '\tlibcuda.so.1 (libc6) => {library}'\n")
    (folder / "ldconfig").chmod(0o755)
    stack.config["site"]["setup_script"] = folder / "setup.sh"
    (folder / "setup.sh").write_text(f"export PATH={folder}:$PATH:{apptainer().parent}\n")


def offer_pulls(stack, sif=None):
    """The tests' registries have no TLS. An image's file is unpacked, so it needs no FUSE."""
    offer_containers(stack, sif)
    del stack.config["containers"]["allow"]
    with open(stack.config["site"]["setup_script"], "a") as script:
        script.write("export APPTAINER_NOHTTPS=1 APPTAINER_UNSQUASH=1\n")
    return stack


def offer_containers(stack, sif=None, **settings):
    """Before the site starts. Nothing may be pulled, so no test reaches a registry."""
    give_nodes_a_driver(stack)
    local = {json.dumps(IMAGE): build(stack.dir, sif)}
    stack.config["containers"] = {"apptainer": apptainer(), "allow": [], "local": local} | settings
    return stack
