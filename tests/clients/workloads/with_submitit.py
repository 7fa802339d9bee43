"""An array, a failure and its retry, a cancel, and a job that goes on from its checkpoint."""

import time
from pathlib import Path

import submitit


def square(number):
    print("squaring", number)
    return number * number


def flaky():
    if not Path("tried").exists():
        Path("tried").touch()
        raise ValueError("the first try")
    return "second try"


class Training:
    epochs = 0

    def __call__(self):
        print("epoch", self.epochs, flush=True)
        self.epochs += 1
        if self.epochs == 1:
            time.sleep(600)
        return self.epochs

    def checkpoint(self):
        return submitit.helpers.DelayedSubmission(self)


executor = submitit.AutoExecutor(folder="logs")
executor.update_parameters(timeout_min=2, mem_gb=1, slurm_signal_delay_s=45)
training = executor.submit(Training())
executor.update_parameters(timeout_min=10)
squares = executor.map_array(square, [3, 4])
print("squares:", [job.result() for job in squares], "squaring 4" in squares[1].stdout())
print("failure:", "the first try" in str(executor.submit(flaky).exception()))
print("retry:", executor.submit(flaky).result())

sleeper = executor.submit(time.sleep, 600)
while sleeper.get_info(mode="force").get("State") != "RUNNING":
    time.sleep(1)
sleeper.cancel()
while sleeper.get_info(mode="force")["State"] == "RUNNING":
    time.sleep(1)
print("cancel:", sleeper.state)
print("checkpoint:", training.result(), training.stdout().count("epoch "))
