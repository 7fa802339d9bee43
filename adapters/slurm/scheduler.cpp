#include "adapters/slurm/scheduler.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <filesystem>

#include "adapters/files/environment.hpp"
#include "adapters/process/pool.hpp"
#include "adapters/slurm/calls.hpp"
#include "adapters/slurm/strings.hpp"
#include "core/base/input_limits.hpp"
#include "core/base/text.hpp"

namespace spillway {
namespace {

constexpr const char* role_name = "slurm";
constexpr std::size_t submits_in_flight = 4;
constexpr std::size_t answer_bytes = 512 * limits::mib;  // About a million job records.

constexpr std::string_view step_subject = "step";

std::vector<std::string> arguments_for(const SlurmSettings& settings, const Order& order) {
  const auto subject = split_at(order.subject, ' ');
  if (subject.size() != 3 || subject[0] != step_subject) {
    std::vector<std::string> words{std::string{slurm::serve_option}, settings.token_file,
                                   settings.tenant_tokens, to_json(settings.gpu_command)};
    words.insert(words.end(), settings.users.begin(), settings.users.end());
    return words;
  }
  const auto place = split_at(order.first_call, ' ');
  if (settings.node_program.empty() || place.size() != 2 ||
      std::ranges::count(settings.users, subject[1]) == 0)
    _exit(1);
  return {std::string{slurm::step_option}, std::string{subject[1]}, std::string{place[0]},
          std::string{place[1]}, settings.node_program};
}

[[noreturn]] void exec_worker(const SlurmSettings& settings, const Order& order) {
  std::vector<std::string> command = arguments_for(settings, order);
  command.insert(command.begin(), settings.worker);
  std::vector<std::string> environment;
  if (!settings.conf.empty()) environment.push_back("SLURM_CONF=" + settings.conf);
  if (!settings.conf_server.empty())
    environment.push_back("SLURM_CONF_SERVER=" + settings.conf_server);
  execve(settings.worker.c_str(), pointers_to(command).data(), pointers_to(environment).data());
  refuse_service({Reason::unavailable,
                  fmt::format("cannot run {}: {}", settings.worker, errno_text()),
                  "run spillway-build-worker, which puts it beside spillwayd"});
  _exit(1);
}

Error explain(const std::string& what, const std::string& output) {
  const std::string said = slurm::one_line(output);
  std::string fix = "check that slurmctld, slurmdbd and munged answer";
  if (said.contains("shared libraries") || said.contains("symbol lookup")) {
    fix = "run spillway-build-worker, to build it against the Slurm that is installed now";
  } else if (said.contains("fatal:")) {
    fix = "correct slurm.conf, or name the right one as conf under [slurm]";
  }
  return {Reason::unavailable,
          fmt::format("the Slurm worker {}{}{}", what, said.empty() ? "" : ": ", said), fix};
}

PoolPlan plan(std::string purpose, Millis deadline, std::size_t width = 1) {
  return {.role = role_name,
          .subject = std::move(purpose),
          .width = width,
          .deadline = deadline,
          .answer_bytes = answer_bytes,
          .explain = explain,
          .keep_one = width > 1};
}

class SlurmScheduler final : public Scheduler {
 public:
  SlurmScheduler(Loop& loop, const Launcher& launcher, SlurmDeadlines deadlines)
      : surveys_(loop, launcher, plan("survey", deadlines.controller)),
        submits_(loop, launcher, plan("submit", deadlines.controller, submits_in_flight)),
        watches_(loop, launcher, plan("watch", deadlines.controller)),
        censuses_(loop, launcher, plan("census", deadlines.controller)),
        searches_(loop, launcher, plan("accounting", deadlines.accounting)),
        look_ups_(loop, launcher, plan("optional-accounting", deadlines.optional_accounting)),
        cancels_(loop, launcher, plan("cancel", deadlines.controller)),
        changes_(loop, launcher, plan("change", deadlines.controller)),
        probes_(loop, launcher, plan("probe", deadlines.controller)),
        measures_(loop, launcher, plan("measure", deadlines.accounting)) {}

  void survey(Reply<Cluster> reply) override {
    surveys_.call(slurm::survey_call, {}, std::move(reply));
  }

  void submit(Submission submission, Reply<SubmitAnswer> reply) override {
    submits_.call(slurm::submit_call, std::move(submission), std::move(reply));
  }

  void watch(QueueQuery query, Reply<QueueView> reply) override {
    watches_.call(slurm::watch_call, std::move(query), std::move(reply));
  }

  void take_census(CensusQuery query, Reply<Census> reply) override {
    censuses_.call(slurm::census_call, std::move(query), std::move(reply));
  }

  void read_accounting(AccountingQuery query, Reply<AccountingView> reply) override {
    Pool& pool = query.optional ? look_ups_ : searches_;
    pool.call(slurm::accounting_call, std::move(query), std::move(reply));
  }

  void intervene(std::vector<Intervention> interventions, Reply<void> reply) override {
    cancels_.call(slurm::intervene_call, std::move(interventions), std::move(reply));
  }

  void change(Change change, Reply<ChangeAnswer> reply) override {
    changes_.call(slurm::change_call, std::move(change), std::move(reply));
  }

  void probe(std::vector<Probe> probes, Reply<std::vector<Presence>> reply) override {
    probes_.call(slurm::probe_call, std::move(probes), std::move(reply));
  }

  void measure(UseQuery query, Reply<std::vector<Use>> reply) override {
    measures_.call(slurm::measure_call, std::move(query), std::move(reply));
  }

 private:
  Pool surveys_;
  Pool submits_;
  Pool watches_;
  Pool censuses_;
  Pool searches_;
  Pool look_ups_;
  Pool cancels_;
  Pool changes_;
  Pool probes_;
  Pool measures_;
};

}  // namespace

Role slurm_role(SlurmSettings settings) {
  namespace fs = std::filesystem;
  if (settings.conf.empty()) settings.conf = environment_variable("SLURM_CONF");
  if (settings.conf_server.empty())
    settings.conf_server = environment_variable("SLURM_CONF_SERVER");
  if (settings.worker.empty()) {
    settings.worker = fs::read_symlink("/proc/self/exe").replace_filename("spillway-worker");
  }
  for (std::string* path : {&settings.conf, &settings.token_file, &settings.worker}) {
    if (!path->empty()) *path = fs::absolute(*path);
  }
  return {role_name,
          [fixed = std::move(settings)](const Order& order) { exec_worker(fixed, order); }};
}

Result<Child> start_step(const Launcher& launcher, const std::string& user, std::size_t slot,
                         SlurmJobId job, const std::string& host) {
  return launcher.launch({role_name, fmt::format("{} {} {}", step_subject, user, slot),
                          fmt::format("{} {}", std::to_underlying(job), host)});
}

Result<Examination> examine_slurm(const Launcher& launcher) {
  Loop loop;
  Pool worker{loop, launcher, plan("examine", SlurmDeadlines{}.controller)};
  return await<Examination>(
      loop, [&](const auto& reply) { worker.call(slurm::examine_call, {}, reply); });
}

std::unique_ptr<Scheduler> make_slurm_scheduler(Loop& loop, const Launcher& launcher,
                                                SlurmDeadlines deadlines) {
  return std::make_unique<SlurmScheduler>(loop, launcher, deadlines);
}

}  // namespace spillway
