"""Every field in Slurm's manual pages, and the exact commands of two tools that CI cannot run."""

import gzip
import re
import string

import pytest

from harness.shims import USER, Commands
from harness.system import run

SEPARATOR = "\x1f"


@pytest.fixture
def commands(site):
    site.site.name = site.config["site"]["name"] = "up"
    return Commands(site.up())


def section_of(command, start, end):
    text = gzip.open(run("man", "-w", command).stdout.strip(), "rt").read()
    text = re.sub(r"\\f[BRI]", "", text).replace("\\-", "-")
    return text.partition(start)[2].partition(end)[0]


def named_fields(command):
    text = section_of(command, "\n-O, --Format", "\n--help")
    names = re.findall(r"^\.TP\n([A-Za-z][\w-]*)$", text, re.M)
    return [name for name in names if not re.fullmatch("size|suf+ix", name)]  # The syntax.


@pytest.mark.parametrize("command, least", [("squeue", 100), ("sinfo", 40)])
def test_each_format_field_is_served_under_slurms_heading(commands, command, least):
    commands.sbatch("linger", reaches="running")
    names = named_fields(command)
    assert len(names) >= least
    formats = [("-O", f"{name}:30") for name in names]
    formats += [("-o", f"%{letter}") for letter in string.ascii_letters]
    for words in formats:
        theirs = commands.real(command, *words)
        # The manual lists those of steps too.
        if "Invalid" in theirs.stderr and words[0] == "-o":
            continue
        ours = commands.shim(command, *words, check=True).stdout.splitlines()
        assert len(ours) > 1, words
        if "Invalid" not in theirs.stderr and theirs.returncode == 0:
            assert ours[0].strip() == theirs.stdout.splitlines()[0].strip(), words


def test_each_field_of_sacct_is_served_under_slurms_heading(site):
    commands = Commands(site.up(accounting=True))
    commands.sbatch("true", "--mem=500M", reaches="completed")
    names = commands.real("sacct", "--helpformat").stdout.split()
    assert len(names) > 100
    for words in (["-o", ",".join(names)], ["--long"], ["-o", "jobid,st,res,sys,max,fl,p,q"]):
        ours, theirs = (each("sacct", "-P", *words) for each in (commands.shim, commands.real))
        assert ours.stdout.splitlines()[0] == theirs.stdout.splitlines()[0]
        assert len(ours.stdout.splitlines()) == 3
    for units in ("--units=G", "--units=k", "--noconvert"):
        commands.agree("sacct", "-nXPo", "reqmem", units)
    for step in ("1.batch", "1.0"):
        commands.agree("sacct", "-nPo", "jobid", "-j", step)
    for words in (
        ["-i1"],
        ["-i2-3"],
        ["-k10"],
        ["-k5", "-K9"],
        ["-S", "midnight", "-E", "tomorrow"],
    ):
        commands.agree("sacct", "-nXPo", "jobid", *words)


def test_nextflows_commands_submit_watch_and_cancel(commands):
    site = commands.stack
    header = "#!/bin/bash\n#SBATCH -J nf-a_(1)\n#SBATCH -o /work/ab/.command.log\n"
    header += "#SBATCH --no-requeue\n#SBATCH --signal B:USR2@30\n#SBATCH -c 2\n"
    header += "#SBATCH -t 00:05:00\n#SBATCH --mem 200M\n#SBATCH -p batch\n"
    for id, body in enumerate(("true", "exit 140", "sleep 300"), 1):
        (site.dir / ".command.run").write_text(header + body)
        said = commands.shim("sbatch", site.dir / ".command.run", check=True).stdout
        assert said == f"Submitted batch job {id}\n"
        site.acme.job(str(id)).reaches(("completed", "failed", "running")[id - 1])
    status = ("--noheader", "-o", "%i %t", "-t", "all", "-p", "batch", "-u", USER)
    assert (
        commands.agree("squeue", *status, tidy=lambda text: sorted(text.splitlines())).count("\n")
        == 3
    )
    commands.shim("scancel", "3", "1", check=True)
    site.acme.job("3").reaches("cancelled")
    lines = commands.shim("squeue", *status).stdout.splitlines()
    assert dict(line.split() for line in lines) == {"1": "CD", "2": "F", "3": "CA"}


OOD_FIELDS = """Account JobID BatchHost MinCpus NumCPUs MinTmpDisk NumNodes EndTime Dependency
Feature ArrayJobID GroupName GroupID OverSubscribe Sockets JobArrayID Cores Name Threads Comment
ArrayTaskID TimeLimit TimeLeft MinMemory TimeUsed ReqNodes NodeList Command Contiguous QOS Partition
PriorityLong Reason StartTime StateCompact State UserName UserID Reservation SubmitTime WCKey
Licenses ExcNodes CoreSpec Nice SchedNodes SCT WorkDir tres-alloc tres-per-node""".split()
OOD_HISTORY = "User,Group,JobId,JobName,Elapsed,ReqMem,AllocCPUS,ReqCPUS,Timelimit,State,"
OOD_HISTORY += "TotalCPU,MaxRSS,Partition,Submit,Start,End,ReqTRES"


def test_open_ondemands_commands_give_what_it_parses(commands):
    def call(name, *words):
        cluster = () if name == "sacctmgr" else ("-M", "market")
        return commands.shim(name, *words, *cluster, check=True).stdout

    job = commands.stack.acme.prepare("linger")
    options = ("-H", "--no-requeue", "-J", "ood", "-p", "gpu", "-A", "lab", "-t", "00:10:00")
    more = ("--gpus-per-node", "t4:1", "-n", "2", "--mem=1G", "--export", "NONE", "--parsable")
    job.id = commands.shim("sbatch", "-M", "market", *options, *more, job.script).stdout.strip()
    call("scontrol", "release", job.id)
    job.running()

    layout = "".join(f"{name}:{SEPARATOR}," for name in OOD_FIELDS)
    words = ("--all", "--states=all", "--noconvert", "-O", layout, "-j", job.id)
    ours, theirs = (
        dict(zip(OOD_FIELDS, text.partition(SEPARATOR + "\n")[2].split(SEPARATOR)))
        for text in (call("squeue", *words), commands.real("squeue", *words).stdout)
    )
    assert ours["Account"] == "lab" and "mem=1024M" in ours["tres-alloc"]
    own = "Account BatchHost NodeList Comment Command TimeLeft TimeUsed PriorityLong Nice WorkDir"
    for name in set(OOD_FIELDS) - {*own.split(), "SubmitTime", "tres-alloc", "tres-per-node"}:
        assert ours[name] == theirs[name], name

    assert len(call("sinfo", "-aho %F/%C").split("/")) == 8
    nodes = call("sinfo", "-ahNO", "nodehost:100,gres:512,gresused:512,statelong").splitlines()
    assert len(set(nodes)) == 4 and all(len(line.split()) == 4 for line in nodes)
    assert call("sinfo", "-ho", "\x1e%c\x1f%n\x1f%f").count("\x1e") == 4
    for line, name in zip(call("scontrol", "show", "part", "-o").splitlines(), ("batch", "gpu")):
        fields = dict(re.fullmatch(r"(\w+)=(.+)", word).groups() for word in line.split())
        assert fields["PartitionName"] == name and "node=2" in fields["TRES"]
    where = ("withassoc", "format=account,qos", "where", f"user={USER}", "cluster=market")
    assert call("sacctmgr", "-nP", "show", "users", *where) == ""
    assert call("sacctmgr", "-nP", "list", "cluster", "format=cluster") == "up\n"

    call("scancel", job.id)
    job.reaches("cancelled")
    how = ("-P", "--delimiter", SEPARATOR, "-n", "--units", "G", "--allocations", "-o", OOD_HISTORY)
    row = call("sacct", *how, "-j", job.id).split(SEPARATOR)
    assert (len(row), row[0], row[5], row[9]) == (17, USER, "1G", "CANCELLED")
    assert "Invalid job id specified" in commands.shim("squeue", "-j", "99", "-M", "market").stderr
