import pytest

from harness.system import BUILD, CHECKOUT, run


@pytest.mark.slow
def test_a_short_run_of_random_faults_keeps_the_promises():
    command = (CHECKOUT / "tests/faults/run", "--jobs=40", "--faults=12", "--seed=1")
    print(run(*command, env={"SPILLWAY_BUILD": str(BUILD)}, timeout=900).stdout)
