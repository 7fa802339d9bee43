// What the site adds to a chain's job to make it a request. It stands on the chain as the message
// of a queued or running job, so a site that has lost its files can sign the very same request
// again.
#pragma once

#include <optional>
#include <string>

#include "core/request/request.hpp"

namespace spillway::chain {

struct Receipt {
  Digest request;
  Resources resources;
  std::string priority_class;
  Prices prices;
  bool preemptible = false;
  Money ceiling;
  Timestamp expires_at;
  Money rate;
};

std::string write_receipt(const JobRequest& request, const Digest& digest, Money rate);
std::optional<Receipt> read_receipt(std::string_view message);

}  // namespace spillway::chain
