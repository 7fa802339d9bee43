// The five promises, and that money is conserved. The fifth is also checked as each job is
// submitted.
#include <fmt/core.h>

#include <algorithm>

#include "core/billing/verify.hpp"
#include "tests/sim/scenario.hpp"

namespace spillway::sim {
namespace {

const ledger::Party admin{.role = ledger::Role::admin};

// Three views and a call, at the slowest controller.
constexpr std::int64_t lag_seconds = 17;

struct Charges {
  Money total;
  bool hit_ceiling = false;
  std::map<TaskIndex, std::int64_t> seconds;
  std::map<TaskIndex, Money> amounts;
  std::map<TaskIndex, Timestamp> charged_until;
  std::map<TaskIndex, Timestamp> credited_from;
};

class Checker {
 public:
  Checker(World& world, LedgerHost& ledger, const SlurmModel& slurm)
      : world_(world), books_(*ledger.books), slurm_(slurm) {}

  void check(const Site& site) {
    read_chain(site.key.public_key());
    Money paid;
    for (auto& [digest, job] : world_.jobs) {
      for (const auto& [index, task] : job.tasks) {
        check_starts(job, index, task);
        if (!task.starts.empty()) check_order(job, index, task.starts.front());
      }
      const Charges& charges = charges_[digest];
      require(job, charges.total <= job.request.ceiling, "was charged over its ceiling");
      if (job.forgotten_by_ledger) {
        require(job,
                std::ranges::all_of(job.tasks,
                                    [](const auto& entry) { return entry.second.starts.empty(); }),
                "ran, but was not handed back to the restored ledger");
        continue;
      }
      const ledger::Job shown = books_.job(admin, job.id).value();
      if (!is_final(shown.status.state)) {
        require(job, false, "has no final state");
        continue;
      }
      require(job, !shown.status.reason.empty(), "ended without a reason");
      paid += *shown.cost;
      if (job.closed_by_ledger) continue;
      // A restored journal does not know that the job had ended, and signs for the run that Slurm
      // added since. The ledger books that as unpaid.
      const bool revived = job.requeued_after_end && world_.happened("journal restores");
      revivals_ |= revived;
      require(job, *shown.cost == charges.total || (revived && *shown.cost < charges.total),
              "did not cost what its records add up to");
      for (const TaskStatus& task : tasks_of(shown)) {
        check_state(job, task);
        if (!check_full_workspace(job, task, charges)) check_seconds(job, task.task, charges);
        check_cancel(job, task.task, charges);
      }
    }
    check_books(paid);
  }

 private:
  void require(const JobTruth& job, bool holds, std::string_view otherwise) {
    if (!holds) world_.require(false, fmt::format("job {} {}", job.id, otherwise));
  }

  void read_chain(const PublicKey& key) {
    UsageVerifier verifier{{key}};
    std::map<std::tuple<Digest, TaskIndex, std::int64_t>, int> closings;
    const auto chain = books_.records_after(site_name, 0).value();
    for (const std::string& compact : chain) {
      const auto record = verifier.add(compact);
      if (!record)
        return world_.require(false, "a record does not verify: " + record.error().cause);
      world_.note("usage records",
                  fmt::format("job {} task {} run {}: {} s", record->job, record->task.value_or(0),
                              record->run, record->seconds));
      Charges& charges = charges_[record->request];
      charges.total += record->amount;
      charges.seconds[record->task.value_or(0)] += record->seconds;
      charges.amounts[record->task.value_or(0)] += record->amount;
      signed_total_ += record->amount;
      charges.hit_ceiling |= record->relief == Relief::ceiling;
      if (record->credit) {
        world_.note("credits after a late cancel");
        charges.credited_from[record->task.value_or(0)] = record->start;
        continue;
      }
      if (record->last && record->run_total > Money{})
        charges.charged_until[record->task.value_or(0)] = record->end;
      int& closed = closings[{record->request, record->task.value_or(0), record->run}];
      world_.require(closed == 0, "a run was charged after its last record");
      closed += record->last ? 1 : 0;
      world_.require(
          record->start <= record->end && record->end <= start_of_next_month(record->start),
          "a record crosses a month's end, or ends before it starts");
    }
    world_.require(verifier.coverage() == Coverage::site, "the chain has a gap");
  }

  std::vector<TaskStatus> tasks_of(const ledger::Job& job) {
    if (!job.array) return {{0, job.status}};
    std::vector<TaskStatus> tasks;
    const auto page = books_.tasks(admin, job.id, "").value();
    JobState first_other = JobState::completed;
    for (const ledger::Task& task : page.items) {
      tasks.push_back(task.status);
      if (first_other == JobState::completed) first_other = task.status.status.state;
    }
    world_.require(job.status.state == first_other || world_.happened("journal restores"),
                   "an array's state is not that of its first task that did not complete");
    return tasks;
  }

  void check_starts(const JobTruth& job, TaskIndex index, const TaskTruth& task) {
    const bool is_remembered = !world_.happened("controller kills") &&
                               !world_.happened("controller freezes") &&
                               !world_.happened("journal restores");
    require(job,
            !is_remembered || task.starts.empty() ||
                task.starts.back() <= task.cancelled_in_slurm.value_or(Ticks::max()),
            "started after an operator had cancelled it");
    require(job,
            !is_attentive() ||
                task.longest_run <= *job.request.spec.resources.minutes * 60 + lag_seconds,
            "ran far past its walltime");
    // A script that erases its claims has given up their protection against a second attempt.
    if (job.erases_claims && !is_remembered) return;
    require(job, std::ssize(task.starts) <= 1 + task.requeues,
            fmt::format("ran task {} twice", index));
    require(job,
            task.starts.empty() || !job.final_at || task.starts.back() <= *job.final_at ||
                task.requeues > 0 || job.closed_by_ledger || world_.happened("ledger restores") ||
                world_.happened("silent journal restores"),
            "started after its final state");
  }

  void check_order(const JobTruth& job, TaskIndex index, Ticks start) {
    const Conditions& conditions = job.request.spec.conditions;
    require(job, !conditions.held || start >= job.released_at.value_or(Ticks::max()),
            "started while it was held");
    for (const Dependency& each : conditions.dependencies) {
      const JobTruth& precedent = world_.jobs.at(each.request);
      if (each.kind == After::start || precedent.erases_claims) continue;
      const auto all = spillway::tasks_of(precedent.request.spec);
      const bool corresponds =
          each.kind == After::own_tasks_success && std::ranges::count(all, index) > 0;
      for (const TaskIndex awaited : corresponds ? std::vector{index} : all) {
        const auto found = precedent.tasks.find(awaited);
        const TaskTruth task = found == precedent.tasks.end() ? TaskTruth{} : found->second;
        const bool needs_success =
            each.kind == After::success || each.kind == After::own_tasks_success;
        require(job, !needs_success || (task.finished && precedent.exit_code == 0),
                "started although its dependency failed");
        // A restored ledger can forget a cancel that the site had already been told of.
        const bool revived = precedent.may_be_cancelled && world_.happened("ledger restores");
        require(job,
                task.starts.empty() || task.starts.front() <= start || precedent.closed_by_ledger ||
                    revived,
                "started before its dependency");
      }
    }
  }

  void check_state(JobTruth& job, const TaskStatus& shown) {
    const TaskTruth& task = job.tasks[shown.task];
    const Status& status = shown.status;
    world_.note(fmt::format("tasks {}", name_of(status.state)), status.reason);
    if (job.erases_claims) return;
    const bool controller_killed = world_.happened("controller kills");
    bool is_true = false;
    switch (status.state) {
      case JobState::completed:
        is_true = task.finished && job.exit_code == 0;
        break;
      case JobState::failed:
        is_true =
            status.exit_code ? task.finished && job.exit_code == status.exit_code : task.broken;
        // A wrapper that hung on the file system for minutes and then gave up.
        is_true |= task.starts.empty() && world_.happened("hung workspaces");
        break;
      case JobState::timeout:
        is_true = task.timed_out;
        break;
      case JobState::cancelled:
        is_true = job.may_be_cancelled || (controller_killed && status.reason.contains("ceiling"));
        is_true |= job.cancelled_tasks.contains(shown.task) ||
                   (status.reason.contains("never be met") && task.starts.empty());
        // Slurm keeps no record of the controller's prolog, so one that failed unseen is billed.
        is_true |= task.failed_to_start && slurm_.prolog == Prolog::controllers &&
                   !is_attentive() && status.reason.contains("ceiling");
        // A wrapper that took its time to give up is billed, since a script could have played it.
        is_true |= task.slow_refusals > 0 && status.reason.contains("ceiling");
        // Its failed start was purged unseen, just as the record of an operator's cancel would be.
        is_true |= task.failed_to_start && task.starts.empty() && !slurm_.has_accounting &&
                   status.reason.contains("without starting");
        // We had begun to end it, and the journal has lost why.
        is_true |= world_.happened("journal restores") && !task.finished &&
                   (job.unstartable || job.refused_by_slurm || controller_killed ||
                    status.reason.contains("the site ended it"));
        is_true &= task.starts.empty() || status.started_at || controller_killed ||
                   task.requeues > 0 || !sees_every_run();
        break;
      case JobState::rejected:
        is_true = task.starts.empty() &&
                  (job.refused_by_slurm || job.unstartable || job.tenant == "stranger");
        break;
      case JobState::lost:
        // Only where Slurm lost the run's end, and the script left no result.
        is_true = !task.starts.empty() &&
                  (!task.finished || task.requeues > 0 || task.outlived_record) &&
                  (controller_killed || !slurm_.has_accounting);
        break;
      default:
        break;
    }
    require(
        job, is_true,
        fmt::format("task {} is falsely {}: {}", shown.task, name_of(status.state), status.reason));
    if (status.started_at && !world_.happened("ledger restores") &&
        !world_.happened("journal restores")) {
      const auto log = books_.log(job.tenant, {job.id, shown.task}).value();
      require(job, log.complete && log.data.data == log_text, "lacks its log");
    }
  }

  // Slurm kept a record of every run for as long as the daemon needed.
  [[nodiscard]] bool sees_every_run() const {
    return slurm_.has_accounting && !world_.happened("controller kills") &&
           !world_.happened("silent journal restores");
  }

  // The daemon saw Slurm, and could act on it, all the time.
  [[nodiscard]] bool is_attentive() const {
    return std::ranges::none_of(
        words("daemon kills", "controller kills", "controller freezes", "full journal disks"),
        [&](std::string_view fault) { return world_.happened(std::string{fault}); });
  }

  // Clocks that step can shift the time of a cancel only for a daemon that restarts meanwhile.
  void check_cancel(JobTruth& job, TaskIndex index, const Charges& charges) {
    if (world_.happened("clock steps") && world_.happened("daemon kills")) return;
    const Timestamp cancel = std::min(job.cancelled_at.value_or(Timestamp::max()),
                                      job.tasks[index].cancelled_at.value_or(Timestamp::max()));
    Timestamp paid_until;
    if (charges.charged_until.contains(index)) paid_until = charges.charged_until.at(index);
    if (charges.credited_from.contains(index)) {
      paid_until = charges.credited_from.at(index);
      require(job, paid_until >= cancel, "was credited for time before its cancel");
    }
    // A restored ledger forgets the cancels that the site had not read.
    if (cancel == Timestamp::max() || world_.happened("ledger restores") ||
        job.tasks[index].requeues > 0)
      return;
    const bool is_free = !charges.amounts.contains(index) || charges.amounts.at(index) == Money{};
    require(job, is_free || paid_until <= cancel + Seconds{30},
            "was charged for long after its cancel");
  }

  // Returns whether the task failed while the workspace was full, or soon after.
  bool check_full_workspace(JobTruth& job, const TaskStatus& shown, const Charges& charges) {
    const Status& status = shown.status;
    if (status.state != JobState::failed || !status.ended_at) return false;
    const bool is_free = !charges.charged_until.contains(shown.task);
    const bool saw_all = is_attentive() && !world_.happened("hung workspaces") &&
                         job.tasks[shown.task].requeues == 0;
    bool is_near = false;
    for (const auto& [from, until] : world_.full_workspaces) {
      const Seconds lag{lag_seconds};
      is_near |= !saw_all || (*status.ended_at >= from - 2 * lag &&
                              *status.ended_at <= until + lag + Seconds{60});
      if (!saw_all || !status.exit_code || *status.ended_at <= from ||
          *status.ended_at >= until - lag)
        continue;
      world_.note("runs that failed on a full workspace");
      require(job, is_free, "paid for a run that failed on a full workspace");
    }
    return is_near && status.reason.contains("disk was full");
  }

  void check_seconds(JobTruth& job, TaskIndex index, const Charges& charges) {
    const TaskTruth& task = job.tasks[index];
    const std::int64_t walltime = *job.request.spec.resources.minutes * 60;
    const bool sees_prologs = is_attentive() && task.submits == 1 &&
                              (slurm_.prolog != Prolog::nodes_hidden || slurm_.nodes_answer);
    std::int64_t most = task.submits > 1 ? task.slow_refusals : 0;
    std::int64_t due = 0;
    std::int64_t least = 0;
    for (const auto& [restart, seconds] : task.billable) {
      const std::int64_t prolog = task.prologs.at(restart);
      const std::int64_t billed_most = std::min(
          seconds - (sees_prologs ? std::max<std::int64_t>(prolog - lag_seconds, 0) : 0), walltime);
      most += billed_most;
      if (task.waived.contains(restart)) continue;
      due += billed_most;
      // A run that is ended in its first moments may pass for one that was still in its prolog.
      const bool may_be_free = slurm_.prolog != Prolog::none && seconds - prolog <= 5;
      const auto delay = task.wrapper_delays.find(restart);
      const std::int64_t waited = delay == task.wrapper_delays.end() ? seconds : delay->second;
      least += may_be_free ? 0 : std::clamp<std::int64_t>(seconds - prolog - waited, 0, walltime);
    }
    // A run that was requeued is billed, and so is the first run of the attempt after it.
    if (task.billable.size() > 1 && task.submits > 1 && task.billable.contains(0))
      most += std::min(task.billable.at(0), walltime);
    const auto found = charges.seconds.find(index);
    const std::int64_t billed = found == charges.seconds.end() ? 0 : found->second;
    const auto problem = fmt::format("task {} was billed {} s, but Slurm's records give {} to {}",
                                     index, billed, least, due);
    require(job, billed >= 0 && billed <= most, problem);
    // A wrapper that came after its job had ended is no run of that job.
    const bool came_late =
        task.starts.empty() && billed == 0 && world_.happened("controller freezes");
    const bool lost_a_rerun = task.billable.size() > 1 && world_.happened("journal restores");
    if (sees_every_run() && !lost_a_rerun && task.submits == 1 && !came_late &&
        !job.requeued_after_end && !charges.hit_ceiling) {
      world_.note(least == due ? "charges checked to the second"
                               : "charges checked but for a prolog");
      require(job, billed >= least && billed <= due, problem);
    }
  }

  void check_books(Money paid) {
    const auto trial = books_.trial_balance().value();
    world_.require(
        trial.balanced && trial.tenants_held == Money{} && trial.sites_earned == paid &&
            trial.tenants_available + paid == Money{credit_each.micros * std::ssize(tenants)},
        "money was not conserved");
    world_.require(paid + trial.unpaid == signed_total_, "the books and the signed records differ");
    world_.require(
        trial.unpaid == Money{} || revivals_ || world_.happened("jobs closed by the ledger"),
        "usage went unpaid");
  }

  World& world_;
  ledger::Books& books_;
  const SlurmModel& slurm_;
  std::map<Digest, Charges> charges_;
  Money signed_total_;
  bool revivals_ = false;
};

}  // namespace

void check_promises(World& world, LedgerHost& ledger, const SlurmModel& slurm, const Site& site) {
  Checker{world, ledger, slurm}.check(site);
}

}  // namespace spillway::sim
