// Admission by itself, over a Slurm in which every admitted task starts at once.
#pragma once

#include "daemon/admission/admission.hpp"
#include "tests/unit/catch.hpp"

namespace spillway::test {

struct NoPorts final : Scheduler, Workspace {
  static void unexpected() { FAIL("admission called a port"); }
  void survey(Reply<Cluster>) override { unexpected(); }
  void submit(Submission, Reply<SubmitAnswer>) override { unexpected(); }
  void watch(QueueQuery, Reply<QueueView>) override { unexpected(); }
  void read_accounting(AccountingQuery, Reply<AccountingView>) override { unexpected(); }
  void intervene(std::vector<Intervention>, Reply<void>) override { unexpected(); }
  void probe(std::vector<Probe>, Reply<std::vector<Presence>>) override { unexpected(); }
  void measure(UseQuery, Reply<std::vector<Use>>) override { unexpected(); }
  void prepare(JobFolder, std::string, const JobSpec&, Reply<Launch>) override { unexpected(); }
  void inspect(ClaimQuery, Reply<Claims>) override { unexpected(); }
  void read_log(LogQuery, Reply<LogPiece>) override { unexpected(); }
  void stage(Staging, Reply<Staged>) override { unexpected(); }
  void tidy(Tidying, Reply<void>) override { unexpected(); }
  void weigh(JobFolder, bool, Reply<Space>) override { unexpected(); }
};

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
  explicit MarketHall(const std::string& tables)
      : context(site_with(tables), {*this, journal, ports, ports}) {
    context.regime.adopt(Controls{});
    context.partitions = {{.name = "batch",
                           .max_nodes = 1,
                           .shapes = {{.count = 1, .cpus = 100, .memory_mib = 1 << 20}}}};
    restart();
  }

  [[nodiscard]] Timestamp now() const override { return monday + Seconds{second}; }
  [[nodiscard]] Ticks ticks() const override { return Seconds{second}; }

  void restart() {
    admission_.emplace(context, Door{[](const QueueKey&) { return true; },
                                     [this](const Digest& digest) { return let_in(digest); }});
    admission_->reload_queues();
    admission_->reload_submits();
    for (Job* job : context.jobs.active()) context.jobs.touch(*job);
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
      Job job{.row = {.digest = digest,
                      .tenant = tenant,
                      .partition = wish.partition,
                      .position = std::ssize(wishes_),
                      .need = need}};
      job.tasks[0];
      context.jobs.add(std::move(job));
    }
    return digest;
  }

  void run(std::int64_t seconds) {
    for (; seconds > 0; --seconds, ++second) {
      admission_->begin();
      for (Job* job : context.jobs.active()) play(*job);
      for (Job* job : context.jobs.touched()) admission_->count(*job);
      admission_->admit();
      context.jobs.save_touched();
      for (const Job* job : context.jobs.touched()) admission_->settle(*job, true);
      context.jobs.committed();
      std::map<std::string, std::int64_t> cpus;
      for (const Job* job : context.jobs.active()) {
        for (const std::string& whose : {job->row.tenant, std::string{}})
          cpus[whose] += running(*job) * job->row.need.largest.cpus;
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
  NoPorts ports;
  Context context;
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
    return std::ranges::count_if(job.tasks, [](const auto& each) {
      return !each.second.runs.empty() && !each.second.outcome;
    });
  }

  Job* let_in(const Digest& digest) {
    Job* job = context.load(digest);
    for (TaskIndex task = 0; task < job->row.need.tasks; ++task) job->tasks[task];
    job->row.admitted_at = now();
    job->flight = Flight::journaling;
    context.jobs.set_phase(*job, Phase::active);
    admitted[digest] = second;
    return job;
  }

  // A job that has ended is charged half of its ceiling.
  void play(Job& job) {
    job.flight = Flight::none;
    job.in_view = true;
    job.shown_width = job.width;
    if (wishes_.at(job.row.digest).held) {
      job.queue_reason = held_by_user;
      return context.jobs.touch(job);
    }
    for (auto& [index, task] : job.tasks) {
      if (task.outcome || task.runs.empty() ||
          now() - *task.runs[0].start < Seconds{wishes_.at(job.row.digest).seconds})
        continue;
      task.runs[0].state = SlurmState::completed;
      task.outcome = Status{.state = JobState::completed};
    }
    std::int64_t free = job.width - running(job);
    for (auto& [index, task] : job.tasks) {
      if (task.runs.empty() && free-- > 0) task.runs.push_back({.start = now()});
    }
    context.jobs.touch(job);
    if (open_tasks(job) > 0) return;
    context.jobs.set_phase(job, Phase::finished);
    ++records_;
    journal.add_record("", records_,
                       {.seq = records_,
                        .tenant = job.row.tenant,
                        .request = job.row.digest,
                        .partition = job.row.partition,
                        .end = now(),
                        .quantities = held_for(job.row.need.largest, 1800),
                        .amount = {job.row.need.ceiling.micros / 2}},
                       "signed");
  }

  std::optional<Admission> admission_;
  std::map<Digest, Wish> wishes_;
  std::int64_t records_ = 0;
};

}  // namespace spillway::test
