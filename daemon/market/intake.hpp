// Judges a request from a market's feed. The market is not trusted with any of it.
#pragma once

#include <span>

#include "daemon/job/job.hpp"
#include "daemon/state/audit_log.hpp"

namespace spillway {

struct Terms {
  std::string market;
  std::string market_id;
  std::span<const Offering> offerings;  // Those that the request may name, the newest last.
  bool history_lost = false;            // The journal was restored, and may have known the request.
  std::optional<PublicKey> notary;
  Timestamp now;
};

// The ceiling still bounds a job of which we cannot tell the signed size.
Allocation any_size();
Need need_of(const JobRequest& request, Allocation largest, std::span<const Offering> offerings);

// The job to journal. One that the site will not take is already stopped, as `rejected`.
Job take_request(const FeedEntry& entry, const Terms& terms, const Site& site, Journal& journal);

// The same, but a new tenant whose request passes gets a user of the pool.
Job take_request(const FeedEntry& entry, const Terms& terms, LiveConfig& live_config,
                 AuditLog& audit, Journal& journal);

}  // namespace spillway
