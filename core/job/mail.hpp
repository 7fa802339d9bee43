// What --mail-type and --mail-user ask for. It goes to the ledger alone, and no site sees it.
#pragma once

#include <string>
#include <vector>

#include "core/base/json.hpp"

namespace spillway {

enum class MailEvent { begin, end, fail, requeue, invalid_depend, time_limit };
constexpr auto names_of(MailEvent) {
  return words("begin", "end", "fail", "requeue", "invalid_depend", "time_limit");
}

struct MailWish {
  std::vector<MailEvent> events;
  std::vector<std::string> addresses;  // Empty for all that the job's poster has confirmed.
  bool operator==(const MailWish&) const = default;
};
void describe(Json& json, MailWish& wish);

// In lower case. It holds nothing that means anything in a header or to a mail server.
Result<std::string> plain_address(std::string_view text);

Result<void> check_mail_wish(const MailWish& wish);

}  // namespace spillway
