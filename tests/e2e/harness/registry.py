"""Debian's docker-registry on loopback, with the tests' image in it."""

import base64
import gzip
import hashlib
import json
import socket
import urllib.request

from .images import layer_and_config
from .system import Program, reserve_ports, run

MEDIA = "application/vnd.docker."
MANIFEST = MEDIA + "distribution.manifest.v2+json"


def digest_of(data):
    return "sha256:" + hashlib.sha256(data).hexdigest()


class Registry(Program):
    def __init__(self, stack, login=None):
        """A login is USER:PASSWORD."""
        self.port, lock = reserve_ports()
        stack.cleanup.enter_context(lock)
        folder = stack.dir / f"registry-{self.port}"
        folder.mkdir()
        super().__init__(folder / "registry.log")
        self.host, self.headers = f"127.0.0.1:{self.port}", {}
        self.repository = f"{self.host}/lab/box"
        storage = {"filesystem": {"rootdirectory": str(folder / "data")}}
        settings = {"version": "0.1", "storage": storage, "http": {"addr": self.host}}
        if login:
            (folder / "users").write_text(run("htpasswd", "-nbB", *login.split(":", 1)).stdout)
            settings["auth"] = {"htpasswd": {"realm": "test", "path": str(folder / "users")}}
            self.headers["Authorization"] = "Basic " + base64.b64encode(login.encode()).decode()
        (folder / "config.yml").write_text(json.dumps(settings))
        self.launch("docker-registry", "serve", folder / "config.yml")
        stack.cleanup.callback(self.close)
        self.await_ready(self.listens)

    def listens(self):
        with socket.socket() as probe:
            return probe.connect_ex(("127.0.0.1", self.port)) == 0

    def close(self):
        if self.running:
            self.kill()

    def send(self, method, url, data, kind="application/octet-stream"):
        request = urllib.request.Request(
            url, data, self.headers | {"Content-Type": kind}, method=method
        )
        return urllib.request.build_opener(urllib.request.ProxyHandler({})).open(request)

    def push(self, tag, **how):
        """Returns the image's digest."""
        url = f"http://{self.host}/v2/lab/box"

        def blob(kind, data):
            place = self.send("POST", f"{url}/blobs/uploads/", b"").headers["Location"]
            self.send("PUT", f"{place}&digest={digest_of(data)}", data)
            return {"mediaType": MEDIA + kind, "size": len(data), "digest": digest_of(data)}

        layer, config = layer_and_config(**how)
        parts = {
            "config": blob("container.image.v1+json", config),
            "layers": [blob("image.rootfs.diff.tar.gzip", gzip.compress(layer, 1))],
        }
        manifest = json.dumps({"schemaVersion": 2, "mediaType": MANIFEST} | parts).encode()
        self.send("PUT", f"{url}/manifests/{tag}", manifest, MANIFEST)
        return digest_of(manifest)

    def layers_served(self):
        """Each pull fetches the one layer. Nothing else is that large."""
        lines = [line.split() for line in self.log.splitlines() if '"GET /v2/lab/box/blobs' in line]
        return sum(words[8] == "200" and int(words[9]) > 100_000 for words in lines)
