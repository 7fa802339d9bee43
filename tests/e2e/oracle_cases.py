"""Scripts for test_oracle.py. Each is what stands between `#!` and the body."""

from dataclasses import dataclass, field


@dataclass
class Case:
    head: str
    options: tuple = ()
    env: dict = field(default_factory=dict)
    arguments: tuple = ()
    interpreter: str = "/bin/bash"


def directives(text, always=""):
    """One script for each line. A ";" starts another directive."""
    lines = (always + line.strip() for line in text.strip().splitlines())
    return [Case("\n".join("#SBATCH " + part for part in line.split("; "))) for line in lines]


WORDS = directives(
    r"""
    --job-name=plain
    --job-name spaced
    -J short
    -Jattached
    -J=equals
    --job abbreviated
    -J 'single quotes'
    -J "double quotes"
    -J mid"dle wo"rd
    -J "it's"
    -J 'hash#inside'
    -J escaped\#hash
    -J cut#here -c4
    -J commented -c2  # it's a comment -c4
    -J back\\slash
    -J $HOME~
    -J first -J second
    -J one; -J two
    -J; nextline
    -J empty "" -c4
    -J grüße
    -J --time
    -c2 -n2 -N1 -t7
    --part=gpu --cpus-per-t=2 --mem-per-c=200
    -QJ bundled
    """
)

LINES = [
    Case("#SBATCH -c2\necho\n#SBATCH -c4"),
    Case("\n\n# a note\n  # another\n#SBATCH -c4"),
    Case(" #SBATCH -c4"),
    Case("##SBATCH -c4\n# SBATCH -c6\n#sbatch -c8"),
    Case("#SBATCH-c4"),
    Case("#SBATCH\t-c4\t-Jtabs"),
    Case("#SLURM -c4"),
    Case(": <<EOF\n#SBATCH -c4\nEOF"),
    Case("#PBS -N other\n#SBATCH -J ours", ("--ignore-pbs",)),
    Case("", arguments=("one", "two words", "", "--time=1", "$HOME", "*")),
    Case("#SBATCH -c2", interpreter="/bin/sh"),
    Case("#SBATCH -c2", interpreter="/bin/bash -e"),
    Case("#SBATCH -c2", interpreter=" /usr/bin/env bash"),
    Case("#SBATCH -c2", interpreter="/bin/bash -l"),
]

TIMES = directives(
    """
    1
    1-
    90
    1:30
    0:01
    2:00:00
    01:30:01
    0-3
    0-3:15
    0-03:15:30
    1-0
    10:90:90
    """,
    always="--time=",
)

MEMORY = directives(
    """
    --mem=500
    --mem=500M
    --mem=500mb
    --mem=2G
    --mem 2gb
    --mem=1025K
    --mem=0
    --mem-per-cpu=300
    --mem-per-cpu=1G -n3
    --mem-per-cpu=500M -c4
    -N2 --mem=1G
    -pgpu -G1 --mem-per-gpu=2G
    """
)

TASKS = directives(
    """
    -N1
    -N2
    -N1-2
    -N2-2
    -n1
    -n3
    -n12
    -c3
    -n2 -c4
    -N2 -n2
    -N2 -n5
    -N2 -n1
    -N1-2 -n3
    --ntasks-per-node=4
    --tasks-per-node 3
    -N2 --ntasks-per-node=2
    -N2 --ntasks-per-node=2 -c2
    -n4 --ntasks-per-node=2
    -N1-2 --ntasks-per-node=2
    --exclusive
    --exclusive -N2
    --exclusive -n2 -c2
    """
)

PLACEMENT = directives(
    """
    --hint=nomultithread -n2
    --hint=nomultithread -N1
    --hint=multithread -n2
    --hint=compute_bound -n2
    --hint=memory_bound -n1
    --threads-per-core=1 -n3
    --threads-per-core=2 -N2
    --ntasks-per-core=1 -n3
    --ntasks-per-core=2 -n4
    --ntasks-per-socket=2 -n4
    --sockets-per-node=1 -N2
    -N2 -n4 --distribution=cyclic
    -N2 -n4 -m block
    -N2 -n4 -m block:cyclic
    -N2 -n4 -m cyclic:block:fcyclic
    -N2 -n4 -m block,Pack
    -C fast
    -C 'fast&new'
    -C 'slow|fast' -N2
    """
)

GPUS = directives(
    """
    --gres=gpu
    --gres=gpu:2
    --gres=gpu:a100
    --gres=gpu:t4:3
    --gres=gpu:1 -N2
    --gres=none
    --gres=gpu:4; --gres=gpu:1
    -G1
    --gpus=t4:3
    --gpus=5
    --gpus-per-node=2
    --gpus-per-node=a100:1
    --gpus-per-node=1 -N2
    --gpus-per-task=1 -n2
    --gpus-per-task=t4:2 -n2
    --gpus-per-socket=1 --sockets-per-node=1
    -N2 -G4 --gpus-per-node=2
    -n2 -G2 --gpus-per-task=1
    -N1 --gres=gpu:2 --ntasks-per-node=2 --gpus-per-task=1
    -G4 --gpus-per-task=1
    -G4 --gpus-per-node=2
    -n4 --gpus-per-node=4 --gpus-per-task=1
    -N2 --gpus-per-task=1
    -G2 --ntasks-per-gpu=2
    --gres=gpu:2 --ntasks-per-gpu=2
    -n2 --ntasks-per-gpu=1
    -G2 --cpus-per-gpu=2
    --gres=gpu:1 --cpus-per-gpu=4
    -G2 -n2 --gpu-bind=closest
    -G1 --gres-flags=disable-binding
    -G1 --exclusive
    """,
    always="-p gpu ",
)

ARRAYS = directives(
    """
    --array=0
    -a 1-3
    -a 1,5,9
    -a 0-8:4
    -a 1-2,10-14:2
    -a 1-3%1
    -a [2-3]
    -a 1000
    --array=1-4,
    -a ,2,,3
    -a 1%1,4
    -a "1, 2"
    -a 1-2%
    -a 1-2 -o task-%A-%a.log
    """
)

STREAMS = directives(
    """
    -o out.log
    -o %j.out -e %j.err
    -e only.err
    --output=%x-%j.log -J named
    --out=%u-%4j.txt
    -o 100%%.log
    -o /dev/null
    -o none
    -i /dev/null
    --open-mode=append
    --requeue
    --no-requeue
    --signal=USR1@30
    --signal=B:15
    --export=NONE
    --export=COLOUR=blue
    --mail-type=NONE
    """
)

PRECEDENCE = [
    Case("#SBATCH -t3", ("-t4",)),
    Case("#SBATCH -t3", env={"SBATCH_TIMELIMIT": "6"}),
    Case("#SBATCH -t3", ("--time", "4"), {"SBATCH_TIMELIMIT": "6"}),
    Case("#SBATCH -J script", env={"SBATCH_JOB_NAME": "variable"}),
    Case("#SBATCH -p batch", env={"SBATCH_PARTITION": "gpu"}),
    Case("#SBATCH --mem=1G", env={"SBATCH_MEM_PER_NODE": "2G"}),
    Case("#SBATCH --mem=1G", ("--mem=3G",), {"SBATCH_MEM_PER_NODE": "2G"}),
    Case("#SBATCH -a 1-2", env={"SBATCH_ARRAY_INX": "7"}),
    Case("#SBATCH -p gpu --gres=gpu:2", ("--gres=gpu:t4:1",)),
    Case("#SBATCH -p gpu", env={"SBATCH_GPUS": "2"}),
    Case("#SBATCH -N2 -n4", ("-N1",)),
    Case("#SBATCH --no-requeue", env={"SBATCH_REQUEUE": "1"}),
    Case("", env={"SBATCH_EXCLUSIVE": ""}),
    Case("#SBATCH -C slow", ("--constraint=fast",)),
]

SPELLINGS = directives(
    """
    -c " 2"
    -n +2
    -N -1
    -m block:
    --mem=" 300"
    --signal=USR1@
    --array=
    """
)

FOREIGN = [
    Case(head)
    for head in (
        "#PBS -N pbs -q gpu -l walltime=00:07:00,mem=1gb\n#PBS -o out.log -e err.log -j oe -V",
        "#PBS -l nodes=2:ppn=2",
        "#PBS -l select=1:ncpus=2:mpiprocs=2",
        "#PBS -q gpu -l nodes=1:gpus=2",
        "#PBS -q gpu -l naccelerators=1,pmem=9gb",
        "#PBS -t 1-2",
        "#PBS -J 3 --job_name=long -zV",
        "#SBATCH -J first -c2\necho\n#PBS -N later",
        "#BSUB -J lsf -n 1,2 -W 8 -M 204800 -o out.log",
        "#BSUB -x -q gpu\n#PBS -N unread",
    )
] + [Case("#PBS -N script -l walltime=9:00", ("-Jline",), {"SBATCH_TIMELIMIT": "4"})]

# The sbatch of 24.11 refuses this.
ONLY_22_05 = directives("-p gpu --gres=gpu:2 --ntasks-per-node=2 --gpus-per-task=1")

CASES = WORDS + LINES + TIMES + MEMORY + TASKS + PLACEMENT + GPUS + ARRAYS + STREAMS + PRECEDENCE
CASES += SPELLINGS + FOREIGN
