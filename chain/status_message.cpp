#include "chain/status_message.hpp"

#include <fmt/format.h>

namespace spillway::chain {
namespace {

// The chain ends a job by itself in two ways, and has only these words for them.
ReasonCode code_of_chains_message(std::string_view message) {
  if (message == "Cancelled by user") return ReasonCode::cancelled_by_tenant;
  return message == "Job exceeded maximum runtime" ? ReasonCode::time_limit : ReasonCode::other;
}

}  // namespace

std::string to_status_message(const Explanation& why) {
  if (is_one_of(why.code, ReasonCode::none, ReasonCode::other)) return why.text;
  return fmt::format("[{}] {}", name_of(why.code), why.text);
}

Explanation explanation_of(const JobHead& head) {
  const std::string& message = head.status_message;
  if (message.empty() || message.starts_with(receipt_prefix)) return {};
  const std::size_t end = message.starts_with('[') ? message.find("] ") : std::string::npos;
  const auto code =
      end == std::string::npos ? std::nullopt : from_name<ReasonCode>(message.substr(1, end - 1));
  if (code && code != ReasonCode::none) return {*code, message.substr(end + 2)};
  return {code_of_chains_message(message), message};
}

}  // namespace spillway::chain
