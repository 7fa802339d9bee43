// Which site a job goes to.
#pragma once

#include <span>

#include "cli/framework/connection.hpp"
#include "core/request/quote.hpp"

namespace spillway::cli {

// One site's answer to a job.
struct Candidate {
  std::string site;
  std::string currency;
  Result<Quote> quote;
  bool serves = true;
  bool online = false;
  std::string pause;  // Why a job that is posted now would wait, however idle the site.
  Seconds wait{};     // Until it has room.
  // What the tenant keeps there.
  bool has_home = false;
  std::int64_t bytes_to_send = 0;
  std::string why_not;  // Set by `choose_among`. Empty for the chosen one.

  [[nodiscard]] bool could_run() const { return quote && serves; }
};

struct SiteWishes {
  Lineage tenant;
  std::string qos;
  std::string any_gpu;
  bool interactive = false;
};

std::vector<Candidate> candidates_for(const JobSpec& spec, std::span<const ledger::Offer> offers,
                                      const SiteWishes& wishes = {});

// Puts the choice first, and then the others from the best on. It is `site` unless that is empty.
// The choice's notices tell of it. If none fits, the error has each site's reason.
Result<std::vector<Candidate>> choose_among(std::vector<Candidate> candidates,
                                            const std::string& site = {});

// "none" or "about 00:20:00"
std::string wait_at(const Candidate& candidate);

std::string preemption_notice(const Quote& quoted, const Offering& offering);

}  // namespace spillway::cli
