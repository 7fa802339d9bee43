// Holds what the market was told against what happened. Who may run what is also checked as each
// job is submitted, and each report as it leaves the daemon.
#pragma once

#include "config/config.hpp"
#include "daemon/journal/journal.hpp"
#include "tests/sim/ledger_host.hpp"

namespace spillway::sim {

// As the seed goes on.
void check_site_limits(World& world, const Config& config,
                       const std::map<const JobTruth*, Allocation>& load);
void check_offer(World& world, const Offering& offering);
void check_offer_shows_dead_slurm(World& world, ledger::Books& books);
void check_stays_final(World& world, JobTruth& job, const ledger::Job& shown);

// Once all jobs have ended.
struct Takings {
  Money paid;
  Money charged;  // By the signed records.
};
void check_promises(World& world, ledger::Books& books, const std::vector<AuditEntry>& audit,
                    Takings& takings);
void check_books(Findings& findings, ledger::Books& books, const Takings& takings);

// As a verdict leaves the site, and as the ledger shows a change.
void take_verdict(World& world, const StatusReport& report);
void check_escrow(World& world, const JobTruth& job, const ledger::Job& shown);

}  // namespace spillway::sim
