"""Jobs that complete, fail, are tried again and are cancelled."""

from pathlib import Path

from psij import Job, JobExecutor, JobSpec, JobState, ResourceSpecV1
from psij.executors.batch.slurm import SlurmExecutorConfig

config = SlurmExecutorConfig(queue_polling_interval=1, initial_queue_polling_delay=1)
executor = JobExecutor.get_instance("slurm", config=config)


def submit(script, **more):
    job = Job(JobSpec(executable="/bin/sh", arguments=["-c", script], **more))
    executor.submit(job)
    return job


def end_of(job):
    status = job.wait()
    return f"{status.state} {status.exit_code}"


out = Path("ranks").absolute()
spread = {"launcher": "srun", "resources": ResourceSpecV1(node_count=2), "stdout_path": out}
print("nodes:", end_of(submit("echo $SLURMD_NODENAME", **spread)), sorted(out.read_text().split()))
flaky = "[ -e tried ] || { touch tried; exit 3; }"
print("failure:", end_of(submit(flaky)))
print("retry:", end_of(submit(flaky)))
sleeper = submit("sleep 600")
sleeper.wait(target_states=[JobState.ACTIVE])
sleeper.cancel()
print("cancel:", sleeper.wait().state)
