// Which site a job goes to.
#pragma once

#include <span>

#include "cli/framework/connection.hpp"
#include "core/request/quote.hpp"

namespace spillway::cli {

struct SiteChoice {
  std::string site;
  std::string currency;
  Quote quote;  // Its notices also tell of the choice.
};

// Takes `site` or, if that is empty, the one with the lowest ceiling. Sites that serve the tenant
// come first, then online ones, then those that admit jobs just now, then those where
// the job could not be lost to a preemption. If none fits, the error has
// each site's reason.
Result<SiteChoice> choose_site(const JobSpec& spec, std::span<const ledger::Offer> offers,
                               const std::string& site, const Lineage& tenant = {},
                               const std::string& qos = {}, const std::string& any_gpu = {});

}  // namespace spillway::cli
