#include <csignal>

#include "adapters/slurm/strings.hpp"
#include "adapters/slurm/worker/codes.hpp"
#include "adapters/slurm/worker/libslurm.hpp"
#include "tests/unit/catch.hpp"

namespace spillway::slurm {
namespace {

SlurmJob ended(std::uint32_t state, std::uint32_t exit_code = 0, bool was_given_nodes = true) {
  SlurmJob job;
  set_state(job, state, exit_code, was_given_nodes);
  return job;
}

TEST_CASE("Each GPU in a list of TRES counts once") {
  CHECK(parse_tres("cpu=2,mem=200M,node=1,billing=2,gres/gpu=1,gres/gpu:a100=1") ==
        Allocation{1, 2, 200, {{"a100", 1}}});
  CHECK(parse_tres("gres/gpu:a100=1,gres/gpu:t4=2").gpus == ByGpuType{{"a100", 1}, {"t4", 2}});
  CHECK(parse_tres("gres/gpu:a100=1,gres/gpu=3").gpus == ByGpuType{{"a100", 1}, {"gpu", 2}});
  CHECK(parse_tres("gres/gpumem=4G,gres/gpuutil=90,gres/gpu=0").gpus.empty());
  CHECK(parse_tres("") == Allocation{});
}

TEST_CASE("Memory is read in MiB, whatever its unit") {
  CHECK(parse_tres("mem=1.50G").memory_mib == 1536);
  CHECK(parse_tres("mem=2T").memory_mib == 2L * 1024 * 1024);
  CHECK(parse_tres("mem=18446744073709551614").memory_mib == 0);
}

TEST_CASE("Accounting's numbered TRES are read by their names") {
  CHECK(parse_tres("1=4,2=400,3=18446744073709551614,4=2,1001=3,1003=3",
                   {{"1", "cpu"},
                    {"2", "mem"},
                    {"4", "node"},
                    {"1001", "gres/gpu"},
                    {"1003", "gres/gpu:t4"}}) == Allocation{2, 4, 400, {{"t4", 3}}});
}

TEST_CASE("GPUs are found in each spelling of GRES") {
  CHECK(parse_gres("gpu:a100:2(S:0,1),mps:200,gpu:t4:no_consume:4") ==
        ByGpuType{{"a100", 2}, {"t4", 4}});
  CHECK(parse_gres("gres:gpu:2") == ByGpuType{{"gpu", 2}});
  CHECK(parse_gres("cpu=4,gres/gpu:1g.5gb=2") == ByGpuType{{"1g.5gb", 2}});
  CHECK(parse_gres("gres/gpu:2080ti") == ByGpuType{{"2080ti", 1}});
  CHECK(parse_gres("gpu:4090:2,gpu") == ByGpuType{{"4090", 2}, {"gpu", 1}});
  CHECK(parse_gres("gpu:t4:0,gpumem:16G,(null)").empty());
  CHECK(parse_gres("gpu:(null):2(IDX:0-1)") == ByGpuType{{"gpu", 2}});
  CHECK(parse_gres("gpu:(null):0(IDX:N/A)").empty());
}

TEST_CASE("What is no whole GPU is found in a request") {
  constexpr auto request = "cpu=2,gres:gpu:2,gres/shard:a100=1,gres:mps:50,gres:fpga,gres/nic:0";
  CHECK(gpu_shares_in(request) == "shard:a100=1,mps:50");
  CHECK(other_gres_in(request) == "fpga");
}

TEST_CASE("An array's pending tasks are read from a list or a mask") {
  CHECK(parse_tasks("0-8:4,11%4") == std::vector<TaskIndex>{0, 4, 8, 11});
  CHECK(parse_tasks("0x0A1") == std::vector<TaskIndex>{0, 5, 7});
  CHECK(parse_tasks("").empty());
}

TEST_CASE("Only a command that starts with our prefix has a token") {
  CHECK(token_in("spillway.a.1 /work/control x") == "spillway.a.1");
  CHECK(token_in("sbatch spillway.a.1").empty());
}

TEST_CASE("A job is unstartable only for a reason that waiting does not cure") {
  for (const char* reason :
       {"PartitionTimeLimit", "BadConstraints", "InvalidQOS", "AssocMaxWallDurationPerJobLimit",
        "QOSMaxGRESPerJob", "QOSMaxCpuPerNode", "QOSMinGRES", "launch failed requeued held",
        "launch_failed_requeued_held"}) {
    CHECK(is_unstartable(reason));
  }
  for (const char* reason :
       {"", "Resources", "JobHeldUser", "JobHeldAdmin", "PartitionDown", "ReqNodeNotAvail",
        "AssocMaxJobsLimit", "QOSMaxJobsPerUserLimit", "QOSMaxCpuPerUserLimit", "AssocGrpCpuLimit",
        "JobArrayTaskLimit", "job requeued in held state"}) {
    CHECK_FALSE(is_unstartable(reason));
  }
}

TEST_CASE("libslurm's output becomes one line") {
  CHECK(one_line("spillway-worker: error: no\nspillway-worker: error: no\n\nask us\n") ==
        "no; ask us");
}

TEST_CASE("A token file is read as people save it") {
  for (const char* file : {"a.b-_.c", "a.b-_.c\n", "SLURM_JWT=a.b-_.c\r\n",
                           "\xEF\xBB\xBF a.b-_.c\n\n", "export SLURM_JWT=a.b-_.c\n"}) {
    CHECK(jwt_in(file) == "a.b-_.c");
  }
  for (const char* file : {"", "SLURM_JWT=\n", "scontrol: error: a.b.c"}) CHECK_FALSE(jwt_in(file));
  CHECK(expiry_of("a.eyJleHAiOjEyMzR9.c") == from_unix(1234));
  CHECK_FALSE(expiry_of("a.b.c"));
}

TEST_CASE("A failed submit is an answer only where it proves that there is no job") {
  CHECK(classify_refusal(ESLURM_INVALID_PARTITION_NAME, "") == Answer::refused);
  CHECK(classify_refusal(EAGAIN, "") == Answer::later);
  CHECK(classify_refusal(ESLURM_PARTITION_NOT_AVAIL, "") == Answer::later);
  CHECK(classify_refusal(ESLURM_INVALID_LICENSES, "") == Answer::undecided);
  CHECK(classify_refusal(ESLURM_ACCOUNTING_POLICY, "Hello; MaxSubmitJobsPerAccount") ==
        Answer::later);
  CHECK(classify_refusal(ESLURM_ACCOUNTING_POLICY, "QOSMaxGRESPerJob") == Answer::refused);
  CHECK(classify_refusal(ESLURM_ACCOUNTING_POLICY, "") == Answer::undecided);
  for (const int code : std::initializer_list<int>{
           SLURM_PROTOCOL_SOCKET_IMPL_TIMEOUT, SLURM_PROTOCOL_SOCKET_ZERO_BYTES_SENT,
           SLURM_PROTOCOL_AUTHENTICATION_ERROR, SLURMCTLD_COMMUNICATIONS_CONNECTION_ERROR,
           SLURMCTLD_COMMUNICATIONS_RECEIVE_ERROR, ESLURM_IN_STANDBY_MODE, ECONNRESET, 0}) {
    CHECK_FALSE(classify_refusal(code, ""));
  }
}

TEST_CASE("Each of Slurm's states maps to one of ours") {
  for (std::uint32_t state = 0; state < JOB_END; ++state) {
    CHECK(ended(state).state != SlurmState::unknown);
    CHECK(has_ended(ended(state).state) == (state > JOB_SUSPENDED));
  }
  CHECK(ended(JOB_END).state == SlurmState::unknown);
  CHECK(ended(JOB_RUNNING | JOB_CONFIGURING).state == SlurmState::pending);
  CHECK(ended(JOB_REQUEUE).state == SlurmState::requeued);
  CHECK(ended(JOB_BOOT_FAIL).state == SlurmState::node_failed);
  CHECK(ended(JOB_TIMEOUT | JOB_COMPLETING).state == SlurmState::timeout);
  CHECK(ended(JOB_TIMEOUT | JOB_COMPLETING).completing);
  CHECK(ended(JOB_OOM, 253).state == SlurmState::out_of_memory);
  CHECK(ended(JOB_OOM, 253).signal == 0);
}

TEST_CASE("A failed launch is told from a script's own failure by the exit code") {
  CHECK(ended(JOB_FAILED, 3U << 8U).exit_code == 3);
  CHECK(ended(JOB_FAILED, SIGSEGV).state == SlurmState::failed);
  CHECK(ended(JOB_FAILED, SIGSEGV).signal == SIGSEGV);
  CHECK(ended(JOB_FAILED, ESLURMD_IO_ERROR).state == SlurmState::launch_failed);
  CHECK(ended(JOB_FAILED, ESLURMD_IO_ERROR).signal == 0);
  CHECK(ended(JOB_FAILED, 1).state == SlurmState::launch_failed);
  CHECK(ended(JOB_FAILED, 1, false).state == SlurmState::failed);
  CHECK(ended(JOB_CANCELLED, NO_VAL).signal == 0);
}

TEST_CASE("A step's peaks are those of its fullest node and its busiest GPU") {
  const std::map<std::string, std::string> names{{"2", "mem"}, {"1003", "gres/gpuutil"}};
  const Used used = slurm::parse_step_peaks("2=8388608", "1=9,2=1048576,1003=37", 2, names);
  CHECK(used == Used{.peak_memory_mib = 5, .gpu_percent = 37});
  CHECK(slurm::parse_step_peaks("", "", 1, names) == Used{});
  CHECK(slurm::sampling_seconds("energy=5,task=10") == 10);
  CHECK(slurm::sampling_seconds("energy=5") == 30);
}

TEST_CASE("A job's use counts only if sstat has it for every step") {
  const auto uses = slurm::parse_step_use(
      "7.extern|\n7.batch|cpu=00:01:02,mem=5K,gres/gpuutil=3\n7.0|cpu=1-00:00:01,gres/gpuutil=37\n"
      "8.batch|cpu=00:00:00\n8.0|\n9.batch|cpu=01:02.500\n");
  CHECK(uses.at(SlurmJobId{7}).cpu_millis ==
        std::map<std::string, std::int64_t>{{"7.batch", 62'000}, {"7.0", 86'401'000}});
  CHECK(uses.at(SlurmJobId{7}).gpu_percent == 37);
  CHECK_FALSE(uses.contains(SlurmJobId{8}));
  CHECK(uses.at(SlurmJobId{9}).cpu_millis->at("9.batch") == 62'500);
  CHECK(slurm::busiest_gpu("3 %\r\n\r\n41.2\r\n") == 41);
  for (const char* unknown : {"", "0\n[N/A]\n", "-1"}) CHECK_FALSE(slurm::busiest_gpu(unknown));
}

}  // namespace
}  // namespace spillway::slurm
