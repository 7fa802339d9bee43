// What the parts of the engine share.
#pragma once

#include <functional>
#include <map>
#include <string>

#include "daemon/job_table.hpp"
#include "daemon/outage.hpp"
#include "daemon/regime.hpp"

namespace spillway {

// The world outside. The ports must stop answering before the engine is destroyed.
struct Ports {
  const Clock& clock;
  Journal& journal;
  Scheduler& scheduler;
  Workspace& workspace;
  std::map<std::string, Market*> markets;
  std::function<std::string()> random_token;
  std::function<void(const Site&)> announce = [](const Site&) {
  };  // The settings in force, once journaled.
};

struct Context {
  Context(const Site& the_site, Ports the_ports)
      : regime(the_site), site(regime.site()), ports(std::move(the_ports)), jobs(ports.journal) {}

  [[nodiscard]] Ticks ticks() const { return ports.clock.ticks(); }
  [[nodiscard]] bool slurm_answers() const { return controller && !slurm.active(); }
  Job* load(const Digest& digest) { return jobs.load(digest, next_view); }

  // A controller can list its jobs while a lock holds up every submit. A survey needs that lock
  // too, so after a submit or survey has failed, only a survey ends the outage.
  void slurm_stalled(const Error& error) {
    slurm.failed(error, ticks());
    survey_owed = true;
  }

  // Forgets what the last view showed of the job, and asks for a new one soon.
  void await_view(Job& job) {
    job.in_view = false;
    job.first_useful_view = next_view;
    view_wanted = true;
  }

  // Ends the job, unless it is ending already. Slurm hears of it after the next view.
  void stop(Job& job, JobState state, std::string reason) {
    if (!request_stop(job, state, std::move(reason))) return;
    jobs.touch(job);
    view_wanted |= !never_sent(job);
  }

  // The entry is journaled with the step.
  void audit(std::string event, std::string tenant, std::string job, std::string detail) {
    ++events[event];
    unsaved_audit.push_back({.at = ports.clock.now(),
                             .event = std::move(event),
                             .tenant = std::move(tenant),
                             .job = std::move(job),
                             .detail = std::move(detail)});
  }

  // Gives the tenant a user of the pool, for good, if one is free.
  void lease(const std::string& tenant, const PublicKey& key) {
    const auto user = regime.vacancy_for(tenant);
    if (!user) return;
    regime.lease(tenant, {*user, key});
    audit("leased", tenant, {}, "Unix user " + *user + " to the key " + key.text());
  }

  Regime regime;
  const Site& site;
  Ports ports;
  JobTable jobs;
  Outage slurm{"Slurm", Seconds{5}};
  std::optional<Controller> controller;
  std::int64_t next_view = 0;   // The number of the next view to be asked for.
  std::int64_t last_view = -1;  // Of the latest that was taken.
  bool view_wanted = false;
  bool survey_owed = false;
  bool knows_all_requests = false;  // Each market's feed has been read to its end.
  std::string cluster;              // Slurm's name for it.
  std::map<std::string, std::int64_t> local_pending;  // By partition, in the latest view.

  std::vector<Partition> partitions;  // In the latest survey.
  std::vector<AuditEntry> unsaved_audit;
  std::map<std::string, std::int64_t> events;  // Since the start, by the audit log's word.
};

}  // namespace spillway
