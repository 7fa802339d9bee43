// The daemon's logic, with the outside world behind ports. Replies change only memory; each step
// then decides, commits all of it at once, and only after that acts. engine.cpp has the step, and
// answers.cpp what the operator and the file service may ask.
#pragma once

#include <map>
#include <memory>

#include "daemon/admin/month_close.hpp"
#include "daemon/admin/operator_orders.hpp"
#include "daemon/admin/tenant_removals.hpp"
#include "daemon/admission/deadlines.hpp"
#include "daemon/admission/start_conditions.hpp"
#include "daemon/billing/metering.hpp"
#include "daemon/dispatch/amender.hpp"
#include "daemon/dispatch/dispatcher.hpp"
#include "daemon/files/input_staging.hpp"
#include "daemon/files/job_access.hpp"
#include "daemon/files/log_shipper.hpp"
#include "daemon/files/retention.hpp"
#include "daemon/market/offer_publisher.hpp"
#include "daemon/monitor/idle_watch.hpp"
#include "daemon/monitor/local_jobs.hpp"
#include "daemon/monitor/node_prober.hpp"
#include "daemon/monitor/queue_poller.hpp"
#include "daemon/monitor/task_finisher.hpp"

namespace spillway {

// The world outside. The ports must stop answering before the engine is destroyed.
struct Ports {
  const Clock& clock;
  Journal& journal;
  Scheduler& scheduler;
  Workspace& workspace;
  std::map<std::string, Market*> markets;
  std::function<std::string()> random_token;
  // It is told the settings in force, once they are journaled.
  std::function<void(const Site&)> announce = [](const Site&) {};
};

class Engine {
 public:
  // Picks up where the journal left off.
  static Result<std::unique_ptr<Engine>> start(const Site& site, Ports ports);

  // Call it after any reply, and else once the time that it returns has passed.
  Millis step();

  // Journals what the last replies changed, and starts nothing. Returns whether that worked.
  bool save();

  Result<SiteStatus> status();
  Result<AdminAnswer> answer(const AdminCommand& command);

  // A reload: `check` the new file, `adopt` it, and whatever came of that, `note_reload`.
  [[nodiscard]] Result<void> check(const Site& filed) const;
  void adopt(Site filed) { live_config_.adopt(std::move(filed)); }
  void note_reload(const std::string& by, const Result<std::string>& outcome);

  // Whether the tenant is served from the next commit on.
  bool lease(const std::string& tenant, const PublicKey& key);

  // Nothing for a folder whose job the journal does not have.
  Result<std::optional<JobAuthor>> author_of(const std::string& tenant,
                                             const std::string& folder_name);
  Result<JobAccess> access_to(const std::string& tenant, const std::string& folder_name);
  // It is in the journal once this succeeds.
  Result<void> audit(AuditEntry entry);

 private:
  Engine(const Site& site, Ports ports);
  Result<void> load();
  bool set_aside_damage();  // Whether there was any.

  // The stages of a step, in their order.
  void decide();
  void take_news();
  void advance_jobs();
  void admit_jobs();
  void report_jobs();
  void journal_jobs();
  void sign_reports();
  void note_commit();
  void act();
  void poll();
  [[nodiscard]] Millis pause() const;

  void advance(Job& job);
  [[nodiscard]] bool is_expired(const Job& job) const;
  bool knows_all_use();

  [[nodiscard]] Result<void> check_users(const Config& config) const;
  [[nodiscard]] std::vector<std::string> problems() const;
  Result<AdminAnswer> answer_status(bool with_limits);
  Result<std::string> cancel_job(const AdminCommand& command);
  Result<std::string> keep_books(const AdminCommand& command);

  Ports ports_;
  const Clock& clock_ = ports_.clock;
  Journal& journal_ = ports_.journal;
  Scheduler& scheduler_ = ports_.scheduler;
  Workspace& workspace_ = ports_.workspace;

  // state/
  LiveConfig live_config_;
  const Site& site_ = live_config_.site();
  SlurmView slurm_;
  WorkspaceView workspace_view_;
  JobTable jobs_{journal_, slurm_};
  AuditLog audit_{clock_, journal_};
  CapacityLog capacity_{clock_, journal_};

  // billing/
  Metering metering_{site_, slurm_, jobs_, capacity_};

  // admission/
  Closures closures_{clock_, live_config_, slurm_, workspace_view_};
  StartConditions start_conditions_{clock_, journal_, site_, jobs_, closures_};
  Deadlines deadlines_{clock_, site_, slurm_, jobs_};
  Admission admission_;

  // market/
  MarketLinks markets_{clock_, journal_, live_config_, slurm_, jobs_, audit_};
  OfferPublisher offers_{clock_,    scheduler_, live_config_, slurm_,
                         closures_, markets_,   capacity_,    admission_};

  // dispatch/
  Dispatcher dispatcher_{clock_,   journal_, scheduler_, workspace_, ports_.random_token,
                         site_,    slurm_,   jobs_,      audit_,     markets_,
                         closures_};
  Amender amender_{clock_, scheduler_, site_,     slurm_,    jobs_,
                   audit_, markets_,   closures_, admission_};

  // monitor/
  ForeignJobs foreign_jobs_{clock_, journal_, scheduler_, live_config_,
                            slurm_, jobs_,    audit_,     markets_};
  QueuePoller queue_poller_{clock_, journal_,      scheduler_, site_,    slurm_,
                            jobs_,  foreign_jobs_, markets_,   closures_};
  LocalJobs local_jobs_{clock_, scheduler_, site_, slurm_, jobs_, audit_, capacity_, foreign_jobs_};
  NodeProber node_prober_{clock_, scheduler_, site_, slurm_, jobs_};
  AccountingPoller accounting_{clock_, scheduler_, site_, slurm_, jobs_};
  WorkspaceWatch workspace_watch_{clock_, workspace_, site_, slurm_, jobs_, workspace_view_};
  DiskWatch disk_watch_{clock_, workspace_, site_, slurm_, jobs_, audit_, workspace_watch_};
  IdleWatch idle_watch_{clock_, scheduler_, site_, slurm_, jobs_, audit_};
  TaskFinisher task_finisher_{clock_, workspace_,  site_,       slurm_,
                              jobs_,  accounting_, disk_watch_, workspace_watch_};

  // files/
  InputStaging input_staging_{clock_, journal_, workspace_, site_, jobs_};
  LogShipper logs_{clock_, journal_, workspace_, ports_.markets, markets_, jobs_};
  Retention retention_{clock_, journal_, workspace_, site_, slurm_};

  // admin/
  OperatorOrders orders_{clock_, journal_, live_config_, jobs_, audit_};
  TenantRemovals removals_{clock_, journal_, live_config_, jobs_, audit_};
  MonthClose month_close_{clock_, journal_, site_, slurm_};

  Outage journal_outage_{"the journal", Seconds{2}};
  Ticks stepped_at_{};
  std::string reload_problem_;
  std::int64_t announced_ = -1;  // The version of the settings.
  std::int64_t first_complete_view_ = 0;
};

}  // namespace spillway
