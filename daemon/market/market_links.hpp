// The site's links to all of its markets, and the reports that the step under way has for them.
#pragma once

#include <map>

#include "daemon/market/market_link.hpp"

namespace spillway {

class MarketLinks {
 public:
  MarketLinks(const Clock& clock, Journal& journal, LiveConfig& live_config, SlurmView& slurm,
              JobTable& jobs, AuditLog& audit)
      : clock_(clock),
        journal_(journal),
        live_config_(live_config),
        slurm_(slurm),
        jobs_(jobs),
        audit_(audit) {}

  void open(const std::map<std::string, Market*>& markets);  // Inside a transaction.

  MarketLink* find(const std::string& market);
  auto all() { return std::views::values(links_); }
  [[nodiscard]] auto all() const { return std::views::values(links_); }

  // The site knows all that the market wants ended, and all that its jobs have cost.
  [[nodiscard]] bool is_open(const std::string& market) const;
  [[nodiscard]] bool are_all_open() const;
  // It is open, and would pay for more work.
  [[nodiscard]] bool may_start_jobs(const std::string& market) const;
  [[nodiscard]] std::optional<Timestamp> agreed_time(const Job& job) const;

  // Inside the step's transaction. `seal` signs and numbers the drafts, and returns the jobs that
  // they charge.
  void add_draft(const Job& job, ReportDraft draft);
  void report_status(Job& job);
  std::set<Digest> seal();
  void committed();

 private:
  const Clock& clock_;
  Journal& journal_;
  LiveConfig& live_config_;
  SlurmView& slurm_;
  JobTable& jobs_;
  AuditLog& audit_;
  std::map<std::string, MarketLink> links_;
  std::map<std::string, std::vector<ReportDraft>> drafts_;  // By market, until they are committed.
};

}  // namespace spillway
