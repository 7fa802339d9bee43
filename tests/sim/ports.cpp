#include "tests/sim/ports.hpp"

#include "tests/sim/checks/checks.hpp"

namespace spillway::sim {
namespace {

constexpr Seconds message_timeout{10};
constexpr Seconds workspace_deadline{30};
constexpr Seconds long_poll{25};

std::unexpected<Error> out(const char* cause) { return fail(Reason::unavailable, cause); }

}  // namespace

template <class T>
void SimPorts::send(Reply<T> reply, std::function<void(Reply<T>)> leave) {
  const Reply<T> answer = [this, life = life_, reply = std::move(reply)](Result<T> result) {
    world_.after(world_.millis(1, 40), [this, life, reply, result = std::move(result)]() mutable {
      if (life != life_) return;
      reply(std::move(result));
      on_reply_();
    });
  };
  world_.after(world_.millis(1, 40), [this, life = life_, answer, leave = std::move(leave)] {
    if (life == life_) leave(answer);
  });
}

template <class T>
void SimPorts::call_controller(Reply<T> reply, Effect<T> effect) {
  send<T>(std::move(reply), [this, effect = std::move(effect)](const Reply<T>& answer) {
    if (!slurm_.is_up()) return answer(out("the controller is down"));
    if (!world_.controller_frozen) {
      Result<T> result = effect();
      if (!world_.troubled || world_.pick(1, 200) > 1) return answer(std::move(result));
      world_.note("workers that died");
      world_.worker_dead.begin({});
      return answer(out("the worker died"));
    }
    // The call waits in the controller's socket, and others may be served before it.
    const Millis wait = world_.controller_frozen.left() + world_.millis(0, 3000);
    if (wait > message_timeout) world_.after(message_timeout, [=] { answer(out("timed out")); });
    world_.after(wait, [=, this, life = slurm_.lives()] {
      const Result<T> result = life == slurm_.lives() ? effect() : out("the connection closed");
      if (wait <= message_timeout) answer(result);
    });
  });
}

template <class T>
void SimPorts::call_folders(Reply<T> reply, Effect<T> effect) {
  send<T>(std::move(reply), [this, effect = std::move(effect)](const Reply<T>& answer) {
    const Millis wait = world_.workspace_hung.left();
    if (wait <= workspace_deadline) return world_.after(wait, [=] { answer(effect()); });
    world_.after(workspace_deadline, [=] { answer(out("the file system hangs")); });
    // A killed process may still finish the system call that it was stuck in.
    if (world_.chance(30)) world_.after(wait, [=] { static_cast<void>(effect()); });
  });
}

template <class T>
void SimPorts::call_ledger(Reply<T> reply, Effect<T> effect) {
  send<T>(std::move(reply), [this, effect = std::move(effect)](const Reply<T>& answer) {
    if (world_.ledger_down) return answer(out("the ledger is down"));
    if (!world_.ledger_lossy) return answer(effect());
    // The call is slow, and may land after the daemon has given up on it.
    const bool lost = world_.chance(50);
    if (lost) world_.after(world_.millis(0, 2000), [=] { answer(out("the reply was lost")); });
    world_.after(world_.millis(0, 2000), [=, this] {
      const Result<T> result = world_.ledger_down ? out("the ledger is down") : effect();
      if (!lost) answer(result);
    });
  });
}

void SimPorts::survey(Reply<Cluster> reply) {
  call_controller<Cluster>(std::move(reply), [this] { return slurm_.survey(); });
}

void SimPorts::submit(Submission submission, Reply<SubmitAnswer> reply) {
  ++commands_;
  call_controller<SubmitAnswer>(std::move(reply), [this, submission, life = life_,
                                                   sent_at = world_.ticks()] {
    return slurm_.submit(submission, life == life_ && world_.ticks() - sent_at < message_timeout);
  });
}

void SimPorts::measure(UseQuery, Reply<std::vector<Use>> reply) {
  call_controller<std::vector<Use>>(std::move(reply),
                                    [] { return out("the model measures no use"); });
}

void SimPorts::watch(QueueQuery query, Reply<QueueView> reply) {
  call_controller<QueueView>(std::move(reply), [this, query] { return slurm_.view(query); });
}

void SimPorts::take_census(CensusQuery query, Reply<Census> reply) {
  call_controller<Census>(std::move(reply), [this, query] { return slurm_.census(query); });
}

void SimPorts::read_accounting(AccountingQuery query, Reply<AccountingView> reply) {
  send<AccountingView>(std::move(reply), [this, query](const Reply<AccountingView>& answer) {
    if (world_.accounting_down) return answer(out("slurmdbd is down"));
    answer(slurm_.accounting(query));
  });
}

void SimPorts::intervene(std::vector<Intervention> interventions, Reply<void> reply) {
  ++commands_;
  call_controller<void>(std::move(reply), [this, interventions] {
    for (const Intervention& each : interventions) slurm_.intervene(each);
    return Result<void>{};
  });
}

void SimPorts::change(Change change, Reply<ChangeAnswer> reply) {
  ++commands_;
  call_controller<ChangeAnswer>(std::move(reply), [this, change] { return slurm_.change(change); });
}

void SimPorts::probe(std::vector<Probe> probes, Reply<std::vector<Presence>> reply) {
  send<std::vector<Presence>>(std::move(reply), [this, probes](const auto& answer) {
    std::vector<Presence> found;
    found.reserve(probes.size());
    for (const Probe& each : probes) found.push_back(slurm_.probe(each.id));
    answer(found);
  });
}

void SimPorts::prepare(JobFolder folder, std::string token, const JobSpec& spec,
                       Reply<Launch> reply) {
  ++commands_;
  world_.findings.require(
      Promise::signed_work,
      !spec.inputs || folders_.pages[folder.name].size() == spec.inputs->pages.size(),
      "a job was submitted without its inputs");
  call_folders<Launch>(std::move(reply), [this, folder, token]() -> Result<Launch> {
    if (world_.workspace_full) return out("the workspace is full");
    folders_.prepare(folder.name, token);
    return Launch{.work_dir = folder.name};
  });
}

void SimPorts::inspect(ClaimQuery query, Reply<Claims> reply) {
  ++commands_;
  call_folders<Claims>(std::move(reply), [this, query]() -> Result<Claims> {
    if (world_.workspace_full && folders_.would_fence(query)) return out("the workspace is full");
    return folders_.inspect(query);
  });
}

void SimPorts::read_log(LogQuery query, Reply<LogPiece> reply) {
  call_folders<LogPiece>(std::move(reply), [query] {
    // In two pieces, so that a transfer can be cut in the middle.
    const std::string log = query.stream == Stream::out ? log_text : "";
    const std::string piece =
        log.substr(static_cast<std::size_t>(query.offset), log_text.size() / 2 + 1);
    return LogPiece{{piece}, std::ssize(log)};
  });
}

void SimPorts::stage(Staging staging, Reply<Staged> reply) {
  call_folders<Staged>(std::move(reply), [this, staging]() -> Result<Staged> {
    if (world_.workspace_full) return out("the workspace is full");
    folders_.pages[staging.folder.name].insert(staging.page);
    return Staged{.complete = staging.last};
  });
}

void SimPorts::tidy(Tidying tidying, Reply<void> reply) {
  world_.findings.require(Promise::true_state, tidying.expired.empty(),
                          "a folder was removed before its time");
  call_folders<void>(std::move(reply), [] { return Result<void>{}; });
}

void SimPorts::weigh(JobFolder, bool, Reply<Space> reply) {
  call_folders<Space>(std::move(reply), [this] {
    constexpr std::int64_t bytes = std::int64_t{1} << 40;
    const Volume volume{.bytes = bytes, .free_bytes = world_.workspace_full ? 0 : bytes};
    return Space{volume, volume, bytes};
  });
}

void SimPorts::greet(Reply<Greeting> reply) {
  call_ledger<Greeting>(std::move(reply), [this] { return ledger_.books->greet(world_.site); });
}

void SimPorts::publish(Offering offering, Reply<void> reply) {
  call_ledger<void>(std::move(reply),
                    [this, offering] { return ledger_.books->publish(world_.site, offering); });
}

void SimPorts::follow(std::string cursor, bool wait, Reply<FeedPage> reply) {
  send<FeedPage>(std::move(reply), [this, cursor, wait](const Reply<FeedPage>& answer) {
    linger(cursor, world_.ticks() + (wait ? long_poll : Seconds{}), -1, answer);
  });
}

void SimPorts::linger(const std::string& cursor, Ticks until, std::int64_t changes,
                      const Reply<FeedPage>& answer) {
  if (world_.ledger_down) return answer(out("the long poll was cut"));
  const bool due = world_.ticks() >= until;
  if (due || changes != ledger_.feed_changes) {
    auto page = ledger_.books->feed(world_.site, cursor, own_features());
    if (due || !page || !page->entries.empty()) {
      if (page) ledger_.forge_into(*page);
      return answer(world_.ledger_lossy && world_.chance(50) ? out("the reply was lost")
                                                             : std::move(page));
    }
  }
  world_.after(Millis{500}, [=, this, life = life_, seen = ledger_.feed_changes] {
    if (life == life_) linger(cursor, until, seen, answer);
  });
}

void SimPorts::check(const Report& report) {
  if (!report.usage.empty()) {
    const auto sent = world_.records_sent.try_emplace(peek_usage(report.usage)->seq, report.usage);
    world_.findings.require(Promise::verifiable_usage, sent.first->second == report.usage,
                            "two different records have one seq");
  }
  if (!report.status) return;
  if (report.status->verdict) return take_verdict(world_, *report.status);
  const auto check_code = [&](const Status& status) {
    const bool has_code = !is_one_of(status.reason_code, ReasonCode::none, ReasonCode::other);
    const bool needs_none = status.reason.empty() && !is_final(status.state);
    if (has_code || needs_none) return;
    world_.findings.require(Promise::true_state, false, "a reason has no code: " + status.reason);
  };
  check_code(report.status->status);
  for (const TaskStatus& task : report.status->tasks) check_code(task.status);
  if (const auto& waiting = report.status->status.waiting_tasks)
    check_code(status_with(JobState::pending, *waiting));
}

void SimPorts::report(ReportBatch batch, Reply<void> reply) {
  ++commands_;
  call_ledger<void>(std::move(reply), [this, batch = std::move(batch)] {
    for (const Report& each : batch.reports) check(each);
    return ledger_.books->report(world_.site, batch);
  });
}

void SimPorts::hand_back(std::vector<ReturnedJob> jobs, Reply<std::vector<Digest>> reply) {
  ++commands_;
  call_ledger<std::vector<Digest>>(
      std::move(reply), [this, jobs] { return ledger_.books->take_back(world_.site, jobs); });
}

void SimPorts::records_after(std::int64_t seq, Reply<std::vector<std::string>> reply) {
  call_ledger<std::vector<std::string>>(
      std::move(reply), [this, seq] { return ledger_.books->records_after(world_.site, seq); });
}

void SimPorts::statements_after(std::int64_t seq, Reply<std::vector<std::string>> reply) {
  call_ledger<std::vector<std::string>>(
      std::move(reply), [this, seq] { return ledger_.books->statements_after(world_.site, seq); });
}

void SimPorts::send_logs(std::vector<LogChunk> chunks, Reply<std::vector<std::int64_t>> reply) {
  call_ledger<std::vector<std::int64_t>>(
      std::move(reply), [this, chunks] { return ledger_.books->store_logs(world_.site, chunks); });
}

}  // namespace spillway::sim
