// Admission by itself, over a Slurm in which every admitted task starts at once.
#pragma once

#include "daemon/admission/admission.hpp"
#include "tests/unit/catch.hpp"

namespace spillway::test {

struct Wish {
  std::int64_t cpus = 1;
  std::int64_t seconds = 10;
  std::int64_t tasks = 1;
  ByGpuType gpus;
  Money ceiling;
  std::string partition = "batch";
  bool held = false;
  Track track = Track::ordinary;
};

class MarketHall final : public Clock {
 public:
  explicit MarketHall(const std::string& tables) : live_config(site_with(tables)) {
    live_config.adopt(Controls{});
    slurm.controller.emplace();
    slurm.partitions = {{.name = "batch",
                         .max_nodes = 1,
                         .shapes = {{.count = 1, .cpus = 100, .memory_mib = 1 << 20}}}};
    restart();
  }

  [[nodiscard]] Timestamp now() const override { return monday + Seconds{second}; }
  [[nodiscard]] Ticks ticks() const override { return Seconds{second}; }

  void restart() {
    admission_.emplace(
        *this, journal, live_config, slurm, jobs, audit, closures,
        Admission::NextStage{[](const QueueKey&) { return true; }, [](const Job&) { return false; },
                             [this](Job& job) { send(job); }});
    admission_->reload_queues();
    admission_->reload_submits();
    for (const Job* job : jobs.active()) jobs.touch(*job);
  }

  Digest post(const std::string& tenant, const Wish& wish, std::int64_t copies = 1) {
    Digest digest;
    for (; copies > 0; --copies) {
      digest = std::to_string(wishes_.size());
      wishes_[digest] = wish;
      const Need need{.largest = {1, wish.cpus, 100, wish.gpus},
                      .minutes = 60,
                      .tasks = wish.tasks,
                      .ceiling = wish.ceiling,
                      .track = wish.track};
      JobRequest request;
      if (wish.tasks > 1) request.spec.array = Array{"0-" + std::to_string(wish.tasks - 1)};
      jobs.add({{.digest = digest,
                 .tenant = tenant,
                 .partition = wish.partition,
                 .position = std::ssize(wishes_),
                 .need = need},
                {},
                request});
      journal.reduce_request(digest, to_json(request));
    }
    return digest;
  }

  void run(std::int64_t seconds) {
    for (; seconds > 0; --seconds, ++second) {
      admission_->begin();
      for (const Job* job : jobs.active()) play(jobs.touch(*job));
      for (const Job* job : jobs.touched()) admission_->count(*job);
      admission_->admit();
      jobs.save_touched();
      for (const Job* job : jobs.touched()) admission_->recount_cost(*job, true);
      jobs.committed();
      std::map<std::string, std::int64_t> cpus;
      for (const Job* job : jobs.active()) {
        for (const std::string& whose : {job->row().tenant, std::string{}})
          cpus[whose] += running(*job) * job->row().need.largest.cpus;
      }
      for (const auto& [whose, held] : cpus) {
        cpu_seconds[whose] += held;
        most_cpus[whose] = std::max(most_cpus[whose], held);
      }
      cpus_now = cpus;
    }
  }

  static constexpr Timestamp monday = std::chrono::sys_days{std::chrono::year{2027} / 3 / 22};
  std::int64_t second = 0;
  Journal journal = ok(Journal::open(":memory:"));
  LiveConfig live_config;
  SlurmView slurm;
  JobTable jobs{journal, slurm};
  AuditLog audit{*this, journal};
  WorkspaceView workspace_view;
  Closures closures{*this, live_config, slurm, workspace_view};
  std::map<Digest, std::int64_t> admitted;  // In which second.

  // By tenant, and under "" for all.
  std::map<std::string, std::int64_t> cpus_now;
  std::map<std::string, std::int64_t> cpu_seconds;
  std::map<std::string, std::int64_t> most_cpus;

 private:
  // Each of "a", "b" and "c" is a tenant, whose table `tables` may start.
  static Site site_with(std::string tables) {
    for (const std::string name : {"a", "b", "c"}) {
      const std::string head = "[tenants." + name + "]\n";
      if (!tables.contains(head)) tables += "\n" + head;
      tables.insert(tables.find(head) + head.size(), "key = 'k'\nuser = '" + name + "'\n");
    }
    const std::string rest =
        "[site]\nname='s'\nkey='k'\nstate_dir='s'\nworkspace_dir='w'\n[ledger]\nurl='http://"
        "l'\n[partitions.batch]\n";
    return {ok(parse_config(rest + tables, "t.toml")), SecretKey::from_seed("site")};
  }

  static std::int64_t running(const Job& job) {
    return std::ranges::count_if(job.tasks(), [](const auto& each) {
      return !each.second.runs().empty() && !each.second.outcome();
    });
  }

  void send(Job& job) {
    job.begin_attempt({.number = 1, .token = job.row().digest}, "");
    admitted[job.row().digest] = second;
  }

  void start_or_end(Task& task, SlurmState state) const {
    const auto start = task.runs().empty() ? now() : task.runs()[0].start();
    const SlurmJob row{.state = state, .start = start};
    task.record_run(row, false, 0).take_record(row, now(), {});
    if (has_ended(state)) task.end({.state = JobState::completed});
  }

  // A job that has ended is charged half of its ceiling.
  void play(Job& job) {
    if (job.attempt_in_flight()) {
      job.begin_preparing();
      job.finish_preparing({});
      job.begin_submitting();
      job.finish_submitting(SlurmJobId{1});
    }
    job.seen.in_view = true;
    job.seen.shown_width = job.width();
    const Wish& wish = wishes_.at(job.row().digest);
    if (wish.held) {
      job.seen.queue_reason = held_by_user;
      return;
    }
    for (auto& [index, task] : job.tasks()) {
      if (!task.outcome() && !task.runs().empty() &&
          now() - *task.runs()[0].start() >= Seconds{wish.seconds})
        start_or_end(task, SlurmState::completed);
    }
    std::int64_t free = job.width() - running(job);
    for (auto& [index, task] : job.tasks()) {
      if (task.runs().empty() && free-- > 0) start_or_end(task, SlurmState::running);
    }
    if (open_tasks(job) > 0) return;
    jobs.finish(job);
    ++records_;
    journal.add_record("", records_,
                       {.seq = records_,
                        .tenant = job.row().tenant,
                        .request = job.row().digest,
                        .partition = job.row().partition,
                        .end = now(),
                        .quantities = held_for(job.row().need.largest, 1800),
                        .amount = {job.row().need.ceiling.micros / 2}},
                       "signed");
  }

  std::optional<Admission> admission_;
  std::map<Digest, Wish> wishes_;
  std::int64_t records_ = 0;
};

}  // namespace spillway::test
