// The daemon's ports over the simulated world. Commands and replies take time and get lost, and
// those of a daemon that has died are dropped unless they had already left its machine.
#pragma once

#include "tests/sim/ledger_host.hpp"
#include "tests/sim/slurm/model.hpp"

namespace spillway::sim {

class SimPorts final : public Scheduler, public Workspace, public Market {
 public:
  SimPorts(World& world, SlurmModel& slurm, Folders& folders, LedgerHost& ledger,
           std::function<void()> on_reply)
      : world_(world),
        slurm_(slurm),
        folders_(folders),
        ledger_(ledger),
        on_reply_(std::move(on_reply)) {}

  void drop_replies() { ++life_; }
  [[nodiscard]] std::int64_t commands() const { return commands_; }

  void survey(Reply<Cluster> reply) override;
  void submit(Submission submission, Reply<SubmitAnswer> reply) override;
  void watch(QueueQuery query, Reply<QueueView> reply) override;
  void take_census(CensusQuery query, Reply<Census> reply) override;
  void measure(UseQuery query, Reply<std::vector<Use>> reply) override;
  void read_accounting(AccountingQuery query, Reply<AccountingView> reply) override;
  void intervene(std::vector<Intervention> interventions, Reply<void> reply) override;
  void change(Change change, Reply<ChangeAnswer> reply) override;
  void probe(std::vector<Probe> probes, Reply<std::vector<Presence>> reply) override;

  void prepare(JobFolder folder, std::string token, const JobSpec& spec,
               Reply<Launch> reply) override;
  void inspect(ClaimQuery query, Reply<Claims> reply) override;
  void read_log(LogQuery query, Reply<LogPiece> reply) override;
  void stage(Staging staging, Reply<Staged> reply) override;
  void tidy(Tidying tidying, Reply<void> reply) override;
  void weigh(JobFolder tenant, bool count, Reply<Space> reply) override;

  void greet(Reply<Greeting> reply) override;
  void publish(Offering offering, Reply<void> reply) override;
  void follow(std::string cursor, bool wait, Reply<FeedPage> reply) override;
  void report(ReportBatch batch, Reply<void> reply) override;
  void hand_back(std::vector<ReturnedJob> jobs, Reply<std::vector<Digest>> reply) override;
  void records_after(std::int64_t seq, Reply<std::vector<std::string>> reply) override;
  void statements_after(std::int64_t seq, Reply<std::vector<std::string>> reply) override;
  void send_logs(std::vector<LogChunk> chunks, Reply<std::vector<std::int64_t>> reply) override;

 private:
  template <class T>
  using Effect = std::function<Result<T>()>;

  // Runs `leave` a moment later if the daemon still lives, and gives it the means to answer.
  template <class T>
  void send(Reply<T> reply, std::function<void(Reply<T>)> leave);
  template <class T>
  void call_controller(Reply<T> reply, Effect<T> effect);
  template <class T>
  void call_folders(Reply<T> reply, Effect<T> effect);
  template <class T>
  void call_ledger(Reply<T> reply, Effect<T> effect);
  void linger(const std::string& cursor, Ticks until, std::int64_t changes,
              const Reply<FeedPage>& answer);
  void check(const Report& report);

  World& world_;
  SlurmModel& slurm_;
  Folders& folders_;
  LedgerHost& ledger_;
  std::function<void()> on_reply_;
  std::int64_t life_ = 0;
  std::int64_t commands_ = 0;
};

}  // namespace spillway::sim
