"""Kubernetes manifests, written as Python, and their jobs."""

import json

from .bills import job_of, micros
from .images import IMAGE


def container(script=None, name="main", **more):
    command = {"command": ["sh", "-c", script]} if script else {}
    size = {"resources": {"limits": {"cpu": "500m", "memory": "100Mi"}}}
    return {"name": name, "image": IMAGE} | command | size | more


def template(*containers, **more):
    return {"spec": {"restartPolicy": "Never", "containers": containers} | more}


def thing(version, kind, name, **rest):
    metadata = {"name": name, "labels": rest.pop("labels", {})}
    return {"apiVersion": version, "kind": kind, "metadata": metadata} | rest


def pod(*containers, name="pod", labels=None, **more):
    return thing("v1", "Pod", name, labels=labels, **template(*containers, **more))


def job(pods, **spec):
    return thing("batch/v1", "Job", "work", spec={"template": pods} | spec)


def job_set(*jobs, **spec):
    return thing("jobset.x-k8s.io/v1alpha2", "JobSet", "set", spec={"replicatedJobs": jobs} | spec)


def replicated(name, script, replicas=1, after=None, **spec):
    pods = {"spec": {"template": template(container(script))} | spec}
    needs = [{"name": after, "status": "Complete"}] if after else []
    return {"name": name, "replicas": replicas, "dependsOn": needs, "template": pods}


def variables(**values):
    def entry(value):
        return {"value": value} if isinstance(value, str) else {"valueFrom": value}

    return [{"name": name} | entry(value) for name, value in values.items()]


def saved(stack, *objects):
    file = stack.dir / "job.yaml"
    file.write_text("\n---\n".join(json.dumps(each, indent=1) for each in objects))
    return file


def dry_run(stack, file):
    return json.loads(stack.acme("submit", "--dry-run", "--json", "--time=5", file))


class Posted:
    def __init__(self, stack, *objects, options=()):
        self.stack, self.tenant = stack, stack.acme
        self.id = self.tenant("submit", "--time=5", *options, saved(stack, *objects)).strip()

    def ends(self, status=0):
        done = self.tenant.attempt("wait", self.id, timeout=120)
        assert done.returncode == status, done.stderr + self.tenant.attempt("logs", self.id).stdout
        return self

    def lines(self, task=None):
        return self.tenant("logs", self.id if task is None else f"{self.id}_{task}").splitlines()

    def runs(self):
        return [run for run in self.stack.lab.runs() if job_of(run) == self.id]

    def is_billed(self):
        self.stack.audit()
        return micros(self.tenant.json("show", self.id)["cost"]) > 0
