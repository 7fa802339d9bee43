// The baseline: submits COUNT jobs through bare libslurm, one after another, and prints the
// seconds.
#include <fmt/core.h>
#include <slurm/slurm.h>
#include <slurm/slurm_errno.h>
#include <unistd.h>

#include <array>
#include <cerrno>
#include <chrono>
#include <cstdio>
#include <cstdlib>
#include <string>

int main(int argc, char** argv) try {
  // Without a lab of its own it could fill a real cluster's queue.
  if (argc != 2 || secure_getenv("SLURM_CONF") == nullptr ||
      secure_getenv("SLURM_LAB_DIR") == nullptr) {
    std::fputs("usage: . LAB/env && bench-floor COUNT\n", stderr);
    return 2;
  }
  slurm_init(nullptr);
  std::string script = "#!/bin/sh\ntrue\n";
  std::string folder = "/";
  std::string output = "/dev/null";
  std::string path = "PATH=/usr/bin:/bin";
  std::array<char*, 2> environment{path.data(), nullptr};

  const auto began = std::chrono::steady_clock::now();
  for (int left = std::stoi(argv[1]); left > 0; --left) {
    job_desc_msg_t job;
    slurm_init_job_desc_msg(&job);
    job.script = script.data();
    job.work_dir = folder.data();
    job.std_out = output.data();
    job.environment = environment.data();
    job.env_size = 1;
    job.user_id = getuid();
    job.group_id = getgid();
    job.time_limit = 1;
    submit_response_msg_t* reply = nullptr;
    if (slurm_submit_batch_job(&job, &reply) != SLURM_SUCCESS) {
      fmt::print(stderr, "bench-floor: {}\n", slurm_strerror(errno));
      return 1;
    }
    slurm_free_submit_response_response_msg(reply);
  }
  fmt::print("{:.6f}\n",
             std::chrono::duration<double>{std::chrono::steady_clock::now() - began}.count());
  return 0;
} catch (const std::exception& problem) {
  std::fputs(problem.what(), stderr);
  return 1;
}
