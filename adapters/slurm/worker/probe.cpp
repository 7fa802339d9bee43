// Asks each node's slurmd about a job's batch step.
#include <atomic>
#include <thread>

#include "adapters/loop/loop.hpp"
#include "adapters/slurm/worker/session.hpp"

namespace spillway::slurm {
namespace {

constexpr std::size_t hosts_at_once = 32;
constexpr Seconds time_for_probing{20};  // A dead node takes 10 s; what is left over stays unknown.

// Nothing if the node does not answer.
std::optional<Presence> ask_node(const Probe& probe) {
  slurm_step_id_t step = step_id(std::to_underlying(probe.id), SLURM_BATCH_SCRIPT);
  std::string host = probe.host;
  job_step_pids_response_msg_t* response = nullptr;
  const int code = slurm_job_step_get_pids(&step, host.data(), &response);
  const Owned<job_step_pids_response_msg_t, slurm_job_step_pids_response_msg_free> owned{response};
  if (code == ESLURM_INVALID_JOB_ID) return Presence::gone;
  if (code != SLURM_SUCCESS || response == nullptr) return std::nullopt;
  // A step with no process may be just starting or ending.
  const auto answers = elements_of<job_step_pids_t>(response->pid_list);
  return answers.size() == 1 && answers[0]->pid_cnt > 0 ? Presence::alive : Presence::unknown;
}

}  // namespace

Result<std::vector<Presence>> probe(Session& session, const std::vector<Probe>& probes) {
  std::vector<Presence> presences(probes.size(), Presence::unknown);
  if (session.uses_jwt()) return presences;  // slurmd takes no tokens.

  std::map<std::string, std::vector<std::size_t>> by_host;
  for (std::size_t index = 0; index < probes.size(); ++index) {
    if (!probes[index].host.empty()) by_host[probes[index].host].push_back(index);
  }
  std::vector<std::vector<std::size_t>> hosts;
  hosts.reserve(by_host.size());
  for (auto& [host, indexes] : by_host) hosts.push_back(std::move(indexes));

  const Ticks deadline = SystemClock{}.ticks() + time_for_probing;
  std::atomic<std::size_t> next_host = 0;
  const auto ask_hosts = [&] {
    for (std::size_t host = 0; (host = next_host++) < hosts.size();) {
      for (const std::size_t index : hosts[host]) {
        if (SystemClock{}.ticks() > deadline) return;
        const auto presence = ask_node(probes[index]);
        if (!presence) break;
        presences[index] = *presence;
      }
    }
  };
  std::vector<std::jthread> threads(std::min(hosts.size(), hosts_at_once));
  for (std::jthread& thread : threads) thread = std::jthread{ask_hosts};
  threads.clear();
  return presences;
}

}  // namespace spillway::slurm
