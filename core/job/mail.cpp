#include "core/job/mail.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <cctype>

#include "core/base/input_limits.hpp"
#include "core/base/text.hpp"

namespace spillway {
namespace {

constexpr std::size_t address_bytes_max = 254;

// Words of letters, digits and `signs`, with a dot between each two.
bool is_dotted(std::string_view text, std::string_view signs) {
  const auto is_plain = [&](char each) {
    return std::isalnum(static_cast<unsigned char>(each)) != 0 || signs.contains(each);
  };
  return !text.empty() && std::ranges::all_of(split_at(text, '.'), [&](std::string_view word) {
    return !word.empty() && std::ranges::all_of(word, is_plain);
  });
}

}  // namespace

void describe(Json& json, MailWish& wish) {
  json.field("events", wish.events);
  json.sparse("addresses", wish.addresses);
}

Result<std::string> plain_address(std::string_view text) {
  text = trimmed(text);
  const auto parts = split_at(text, '@');
  if (text.size() <= address_bytes_max && parts.size() == 2 && is_dotted(parts[0], "+-_'") &&
      is_dotted(parts[1], "-"))
    return lower_case(text);
  return fail(Reason::invalid, in_quotes(text) + " is not a mail address",
              "write it like ana@example.org, in ASCII and without a name");
}

Result<void> check_mail_wish(const MailWish& wish) {
  if (wish.addresses.size() > limits::mail_users ||
      wish.events.size() > names_of(MailEvent{}).size()) {
    return fail(Reason::too_large, "the job asks for too much mail",
                fmt::format("name each event once, and at most {} addresses", limits::mail_users));
  }
  for (const std::string& address : wish.addresses) {
    if (auto plain = plain_address(address); !plain) return fail(plain.error());
  }
  return {};
}

}  // namespace spillway
