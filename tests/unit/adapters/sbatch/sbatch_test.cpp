#include "adapters/sbatch/sbatch.hpp"

#include "adapters/sbatch/dates.hpp"
#include "core/base/input_limits.hpp"
#include "tests/unit/catch.hpp"

namespace spillway::test {
namespace {

using namespace sbatch;
using Words = std::vector<std::string>;
using Pair = std::pair<std::string, std::string>;

constexpr std::array<OwnOption, 2> own{{{"request-id", true}, {"json", false}}};

Result<Submission> read(const std::string& script, Words words = {},
                        const Environment& variables = {}) {
  words.emplace_back("dir/job.sh");
  const auto line = read_command_line(words, own);
  return line ? read_job(*line, script, variables) : fail(line.error());
}

std::string with(const std::string& directive) { return "#!/bin/sh\n#SBATCH " + directive + "\n"; }
JobSpec spec_of(const std::string& directive) { return ok(read(with(directive))).spec; }

TEST_CASE("Words are split as sbatch splits them") {
  const auto [directive, name] = GENERATE(values<Pair>({
      {"--job-name=a", "a"},
      {"--job-name a", "a"},
      {"-J a", "a"},
      {"-Ja", "a"},
      {"-J=a", "=a"},
      {"-QWJa", "a"},
      {"--job a", "a"},
      {"-J\ta  # it's a comment", "a"},
      {"-J 'a b'", "a b"},
      {"-J a\"b c\"d", "ab cd"},
      {"-J \"it's\"", "it's"},
      {"-J 'a#b'", "a#b"},
      {"-J a\\#b", "a#b"},
      {"-J a#b -J c", "a"},
      {"-J 'a\\'b'", "a'b"},
      {"-J a\\\\b", "a\\b"},
      {"-J $USER~", "$USER~"},
      {"-J a \"\" -J b", "a"},
      {"-J a\\ -J b", "b"},
      {"-J\n#SBATCH a", "a"},
      {"-J a -J b", "b"},
      {"-J --time", "--time"},
      {"-J hetjobs", "hetjobs"},
      {"-J hetjob", "hetjob"},
      {"", "job.sh"},
      {"\n#SBATCH-Ja", "a"},
      {"\n#SLURM -J a", "a"},
      {"\n\n  # note\n \t\n#SBATCH -J a", "a"},
      {"\n##SBATCH -J a\n# SBATCH -J b", "job.sh"},
  }));
  CAPTURE(directive);
  CHECK(spec_of(directive).name == name);
}

TEST_CASE("Every format of time is rounded up to minutes") {
  const auto [text, minutes] = GENERATE(table<std::string, int>({
      {"5", 5},
      {"1:30", 2},
      {"0:01", 1},
      {"01:30:00", 90},
      {"2-0", 2880},
      {"1-12", 2160},
      {"1-0:30", 1470},
      {"1-00:00:01", 1441},
      {"90:90:90", 5492},
      {"0", 0},
      {"-1", 0},
      {"INFINITE", 0},
      {"unlimited", 0},
      {"00:00:00", 0},
  }));
  CAPTURE(text);
  CHECK(spec_of("-t " + text).resources.minutes == minutes);
}

TEST_CASE("Every format of memory becomes MiB") {
  const auto [text, mib] = GENERATE(table<std::string, int>({
      {"500", 500},
      {"500M", 500},
      {"500mb", 500},
      {"2G", 2048},
      {"2GB", 2048},
      {"2g", 2048},
      {"1T", 1048576},
      {"1025K", 2},
      {"0", 0},
  }));
  CAPTURE(text);
  CHECK(spec_of("--mem=" + text).resources.memory == Memory{mib, Per::node});
}

TEST_CASE("Each honoured option reaches the spec") {
  const auto [directive, json] = GENERATE(values<Pair>({
      {"-p gpu", R"("partition":"gpu")"},
      {"-N2-4", R"({"nodes":2,"nodes_max":4})"},
      {"-N 2-2", R"({"nodes":2})"},
      {"-N 1k", R"({"nodes":1024})"},
      {"-N 2-8 -n4", R"({"nodes":2,"nodes_max":4,"tasks":4})"},
      {"-N4 -n2", R"({"nodes":2,"tasks":2})"},
      {"-n8 -c2", R"({"tasks":8,"cpus_per_task":2})"},
      {"--ntasks-per-node=2 --tasks-per-node=3", R"({"tasks_per_node":3})"},
      {"--mem-per-cpu=1G", R"({"mib":1024,"per":"cpu"})"},
      {"-G1 --mem-per-gpu=1G", R"({"mib":1024,"per":"gpu"})"},
      {"-G1 --cpus-per-gpu=4", R"("cpus_per_gpu":4)"},
      {"--gres=gpu", R"({"count":1,"per":"node","as_gres":true})"},
      {"--gres=gpu:2", R"({"count":2,"per":"node","as_gres":true})"},
      {"--gres=gpu:a100", R"({"type":"a100","count":1,"per":"node","as_gres":true})"},
      {"--gres=gpu:2080ti", R"({"type":"2080ti","count":1,"per":"node","as_gres":true})"},
      {"--gres=gpu:1g.5gb:2", R"({"type":"1g.5gb","count":2,"per":"node","as_gres":true})"},
      {"--gres=gpu:0", R"("resources":{})"},
      {"--gres=gpu:2 --gres=NONE", R"("resources":{})"},
      {"--gpus=t4:3", R"({"type":"t4","count":3,"per":"job"})"},
      {"--gpus-per-node=2 --gres=gpu:t4:2", R"({"type":"t4","count":2,"per":"node"})"},
      {"-N2 -G8 --gpus-per-node=4", R"({"count":4,"per":"node"})"},
      {"--ntasks-per-node=4 --gres=gpu:4 --gpus-per-task=1", R"({"count":1,"per":"task"})"},
      {"--exclusive", R"({"exclusive":true})"},
      {"-C 'a&b'", R"({"constraint":"a&b"})"},
      {"-a 0-9,20-40:5%4", R"({"indexes":"0-9,20-40:5","throttle":4})"},
      {"--array=[1-3]", R"({"indexes":"1-3"})"},
      {"--out logs/%x-%j.out --err NONE", R"("output":"logs/%x-%j.out","error":"/dev/null")"},
      {"--no-requeue --req", R"("requeue":true)"},
      {"--signal=B:SIGUSR1@120", R"({"number":10,"seconds_before":120,"batch_only":true})"},
      {"--signal=15", R"({"number":15,"seconds_before":60})"},
      {"-D .", R"("resources":{})"},
      {"-D ./a//b/", R"("folder":"a/b")"},
      {"-o /home/me/%j.out -e ../e", R"("output":"%j.out","error":"e")"},
      {"-i in.txt -H", R"("input":"in.txt","conditions":{"held":true})"},
      {"--nodelist= --reservation=", R"("resources":{})"},
      {"-N2 --hint=NoMultithread", R"("tasks":2,"placement":{"threads_per_core":1,)"},
      {"-m *:block:*,nopack", R"("distribution":"block:block:block,nopack")"},
      {"-d 7", R"({"kind":"afterany","job":"7","request":""})"},
      {"-d AFTEROK:7_*:8_3",
       R"("job":"7","request":""},{"kind":"afterok","job":"8","request":"","task":3})"},
      {"-d after:7+5?singleton", R"("minutes":5}],"singleton":true,"any":true})"},
  }));
  const std::string written = to_json(spec_of(directive));
  CAPTURE(directive, written);
  CHECK(has(written, json));
}

TEST_CASE("A bad directive is refused with its line and its cause") {
  const auto [directive, cause] = GENERATE(values<Pair>({
      {"--time=1h", "--time '1h' is not a time"},
      {"--time=1:2:3:4", "is not a time"},
      {"--time=", "is not a time"},
      {"--time=99999999999999999999", "is not a time"},
      {"--time=400-0", "the time limit in minutes cannot be"},
      {"--time = 5", "'5' is not an option"},
      {"--time", "--time has no value"},
      {"--mem=1.5G", "is not a size"},
      {"--mem=4Gi", "is not a size"},
      {"--mem=1000000000000T", "memory in MiB cannot be"},
      {"-N 4-2", "is not a number of nodes"},
      {"-n 0", "is not a count"},
      {"-c $CPUS", "is not a count"},
      {"--cpus=2", "write one of --cpus-per-gpu, --cpus-per-task"},
      {"--gpu=2", "is ambiguous"},
      {"--ntask=2", "is ambiguous"},
      {"--workdir=x", "'--workdir' is not an option"},
      {"--partiton=x", "did you mean --partition?"},
      {"--TIME=5", "did you mean --time?"},
      {"--json", "'--json' is not an option"},
      {"-Z", "'-Z' is not an option"},
      {"\u2013-time=5", "plain dashes"},
      {"--parsable=yes", "takes no value"},
      {"--exclusive user", "'user' is not an option"},
      {"--exclusive=user", "use plain --exclusive"},
      {"-J 'a", "is not closed"},
      {"-J a\\ b", "'b' is not an option"},
      {"HetJob", "heterogeneous"},
      {"-n1 : -n2", "heterogeneous"},
      {"--wrap=ls", "no meaning in a script"},
      {"--gres=gpu:1,scratch:10", "asks for 'scratch'"},
      {"--gres=gpu:t4:1,gpu:a100:1", "one type"},
      {"--gres=gpu:-1", "is not a number of GPUs"},
      {"--gres=gpu:", "is not a number of GPUs"},
      {"--gpus=1.5", "is not a number of GPUs"},
      {"--gres=gpu:2 --gpus=3", "3 GPU(s) per job and 2 per node"},
      {"--gres=gpu:t4:2 --gpus=a100:2", "two types"},
      {"--gpus-per-socket=1", "needs --sockets-per-node"},
      {"-d afterok:", "is no dependency"},
      {"-d afterok:$ID", "is no dependency"},
      {"-d afterok:1+5", "is no dependency"},
      {"-d afterburstbuffer:1", "is no dependency"},
      {"-d afterok:1,after:2?after:3", "mixes"},
      {"--begin=soon", "is not a time"},
      {"--hint=fast", "use one of"},
      {"-m plane=2", "give it to srun"},
      {"--mem=1 --mem-per-cpu=1", "--mem-per-cpu conflicts with --mem"},
      {"-G1 -c1 --cpus-per-gpu=1", "conflicts with --cpus-per-task"},
      {"-a a,b", "is not a range of indexes"},
      {"-a 1-3%x", "has no number after its %"},
      {"--signal=USR3", "is not a signal"},
      {"-i /home/me/in", "lies outside the job's folder"},
      {"--export=1A=b", "cannot name a variable"},
  }));
  const std::string message = why(read(with(directive)));
  CAPTURE(directive, message);
  CHECK(message.starts_with("dir/job.sh:2: "));
  CHECK(has(message, cause));
}

TEST_CASE("What looks like a directive but has no effect gets a notice") {
  const auto [lines, notice] = GENERATE(values<Pair>({
      {"ls\n#SBATCH -N2\n#SBATCH --bad", "dir/job.sh:3: directives below the first command"},
      {" #SBATCH -N2", "dir/job.sh:2: this line is a comment"},
      {"#sbatch -N2", "dir/job.sh:2: this line is a comment"},
      {"#SBATCH -J a#b -N2", "dir/job.sh:2: the # ends the line"},
      {"#SBATCH '' -N2", "dir/job.sh:2: an empty word ends the line"},
  }));
  const Submission job = ok(read("#!/bin/sh\n" + lines));
  CAPTURE(lines, job.notices);
  CHECK_FALSE(job.spec.resources.nodes);
  REQUIRE(job.notices.size() == 1);
  CHECK(job.notices[0].starts_with(notice));
}

TEST_CASE("Every format of --begin gives the next such local time") {
  setenv("TZ", "CET-1", 1);  // NOLINT(concurrency-mt-unsafe): this program has one thread.
  tzset();
  const auto [text, expected] = GENERATE(values<Pair>({
      {"now", "2027-03-10T12:00:00Z"},
      {"now+90", "2027-03-10T12:01:30Z"},
      {"NOW+1hour", "2027-03-10T13:00:00Z"},
      {"now+2weeks", "2027-03-24T12:00:00Z"},
      {"16:00", "2027-03-10T15:00:00Z"},
      {"4:30 PM", "2027-03-10T15:30:00Z"},
      {"noon", "2027-03-11T11:00:00Z"},
      {"teatime", "2027-03-10T15:00:00Z"},
      {"tomorrow", "2027-03-10T23:00:00Z"},
      {"2027-04-01", "2027-03-31T23:00:00Z"},
      {"2027-04-01T08:30:15", "2027-04-01T07:30:15Z"},
      {"04/01-08:30", "2027-04-01T07:30:00Z"},
      {"01.02", "2028-01-01T23:00:00Z"},
      {"040227", "2027-04-01T23:00:00Z"},
      {"now + 5 minutes", "2027-03-10T12:05:00Z"},
      {"tomorrowT16:00", "2027-03-11T15:00:00Z"},
      {"4:00pm tomorrow", "2027-03-11T15:00:00Z"},
      {"2027-04-01 08:30", "2027-04-01T07:30:00Z"},
      {"uts1900000000", "2030-03-17T17:46:40Z"},
  }));
  CAPTURE(text);
  CHECK(to_rfc3339(ok(parse_time(text, ok(parse_rfc3339("2027-03-10T12:00:00Z")),
                                 Looking::ahead))) == expected);
}

TEST_CASE("An odd spelling that Slurm takes means what the plain one does") {
  const auto [odd, plain] = GENERATE(values<Pair>({
      {"--time=1-", "--time=1-0"},
      {"--array=1-4,", "--array=1-4"},
      {"--array=1%2,3", "--array=1,3%2"},
      {"--dependency=0", ""},
      {"'-dafterok:2(unfulfilled),'", "-dafterok:2"},
      {"--gpus=1,", "--gpus=1"},
      {"-N0-2", "-N1-2"},
      {"-N2,4", "-N2"},
      {"--signal=PIPE@", "--signal=13@0"},
      {"-m Pack", "-m block,pack"},
  }));
  CAPTURE(odd);
  CHECK(spec_of(odd).resources == spec_of(plain).resources);
  CHECK(std::tuple{spec_of(odd).array, spec_of(odd).conditions, spec_of(odd).signal} ==
        std::tuple{spec_of(plain).array, spec_of(plain).conditions, spec_of(plain).signal});
}

TEST_CASE("The command line beats variables, which beat the script") {
  const Environment variables{{"SBATCH_TIMELIMIT", "2"}, {"SBATCH_PARTITION", "variable"}};
  const JobSpec spec = ok(read(with("-t1 -p script -J script"), {"-t3"}, variables)).spec;
  CHECK(spec.resources.minutes == 3);
  CHECK(spec.partition == "variable");
  CHECK(spec.name == "script");

  CHECK(ok(read(with("--no-requeue"), {}, {{"SBATCH_REQUEUE", "1"}})).spec.requeue);
  CHECK_FALSE(ok(read(with("--requeue"), {}, {{"SBATCH_REQUEUE", "0"}})).spec.requeue);
  CHECK_FALSE(ok(read(with("--requeue"), {"--no-requeue"})).spec.requeue);
  CHECK(ok(read(with("-o /home/me/out"), {"-oout"})).spec.output == "out");
  CHECK(why(read(with(""), {}, {{"SBATCH_TIMELIMIT", "x"}})).starts_with("SBATCH_TIMELIMIT: "));
}

TEST_CASE("Two kinds of memory conflict, unless one is only a variable") {
  CHECK(why(read(with("--mem=1"), {"--mem-per-cpu=2"})) ==
        "the command line: --mem-per-cpu conflicts with --mem from dir/job.sh:2; keep one of them");
  CHECK(ok(read(with("--mem=1"), {}, {{"SBATCH_MEM_PER_CPU", "2"}})).spec.resources.memory ==
        Memory{1, Per::node});
}

TEST_CASE("Only the variables that --export names travel") {
  const Environment variables{{"A", "1"}, {"B", "2"}, {"SECRET", "3"}, {"SLURM_CONF", "4"}};
  CHECK(ok(read(with(""), {}, variables)).spec.environment.empty());
  CHECK(ok(read(with("--export=NONE"), {}, variables)).spec.environment.empty());
  const Submission job = ok(read(with(""), {"--export=ALL,A,B=x=y,'C=p,q',D=,UNSET"}, variables));
  CHECK(job.spec.environment == Environment{{"A", "1"}, {"B", "x=y"}, {"C", "p,q"}, {"D", ""}});
  REQUIRE(job.notices.size() == 2);
  CHECK(has(job.notices[0], "ALL"));
  CHECK(has(job.notices[1], "'UNSET'"));
}

TEST_CASE("The caller's options mix with sbatch's, and all after the file are the script's") {
  const Words words{"--json",     "--req", "--request-id", "r", "-W",
                    "--parsable", "a.sh",  "--json",       "-t"};
  const CommandLine line = ok(read_command_line(words, own));
  CHECK(line.own == OwnValues{{"json", {""}}, {"request-id", {"r"}}});
  CHECK(line.file == "a.sh");
  const Submission job = ok(read_job(line, with(""), {}));
  CHECK(job.spec.arguments == Words{"--json", "-t"});
  CHECK((job.spec.requeue && job.wait && job.parsable && !job.quiet));

  CHECK(ok(read_command_line(Words{"--", "-a.sh"})).file == "-a.sh");
  CHECK(ok(read_command_line(Words{"-", "x"})).file.empty());
  CHECK(ok(read_command_line(Words{"-h"})).help);
  CHECK(has(why(read_command_line(Words{"--request_id=r"}, own)), "did you mean --request-id?"));
}

TEST_CASE("--wrap makes a script of a command") {
  const JobSpec spec = ok(read_job(ok(read_command_line(Words{"--wrap", "echo $A"})), "", {})).spec;
  CHECK(spec.script.data == "#!/bin/sh\necho $A\n");
  CHECK(spec.name == "wrap");
  CHECK(has(why(read_command_line(Words{"--wrap", "echo", "hi"})), "in quotes"));
}

TEST_CASE("A script saved on Windows is sent as the clean one") {
  CHECK(ok(read("\xEF\xBB\xBF#!/bin/sh\r\n#SBATCH -t 5\r\n\r\nprintf 'a\rb'\r\n")).spec ==
        ok(read("#!/bin/sh\n#SBATCH -t 5\n\nprintf 'a\rb'\n")).spec);
}

TEST_CASE("What is no batch script is refused with the cause") {
  const auto [script, cause] = GENERATE(values<Pair>({
      {" \n", "is empty"},
      {"\n#!/bin/sh\n", "does not start with #!"},
      {std::string{"\xFF\xFE#\0!\0", 6}, "UTF-16"},
      {"#!/bin/sh\rls\r", "bare carriage return"},
      {"#!/bin/sh\nls\n#PBS -l walltime=soon\n", "dir/job.sh:3: --time"},
      {"#!/bin/sh\n#BSUB -R span\n", "dir/job.sh:2: '-R' is not an option"},
      {"#!/bin/sh\n#PBS -l nodes=node7\n", "dir/job.sh:2: --nodelist"},
      {"#!/bin/sh\n#SBATCH -n4 --mincpus=2\n", "dir/job.sh:2: --mincpus"},
      {"#!/bin/sh\n" + std::string(limits::script_bytes, 'x'), "the script has"},
  }));
  CHECK(has(why(read(script)), cause));
}

TEST_CASE("A chunk's CPUs are shared among its tasks") {
  const auto [resources, nodes, cpus] =
      GENERATE(table<std::string, int, int>({{"ncpus=4", 1, 4},
                                             {"select=2:ncpus=8:mem=1gb", 2, 8},
                                             {"select=2:ncpus=8:mpiprocs=2", 2, 4}}));
  const Resources asked = ok(read("#!/bin/sh\n#PBS -l " + resources + "\n")).spec.resources;
  CHECK(asked.nodes.value_or(1) == nodes);
  CHECK(asked.cpus_per_task == cpus);
}

TEST_CASE("--ignore-pbs lets a script for two schedulers through") {
  CHECK(ok(read("#!/bin/sh\n#PBS -N a\n#SBATCH -J b\n", {"--ignore-pbs"})).spec.name == "b");
}

}  // namespace
}  // namespace spillway::test
