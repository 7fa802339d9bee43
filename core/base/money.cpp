#include "core/base/money.hpp"

#include <fmt/core.h>

#include <cstdlib>

#include "core/base/text.hpp"

namespace spillway {
namespace {

constexpr std::size_t decimals = 6;
constexpr std::int64_t unit = 1'000'000;

bool is_digits(std::string_view text) {
  return !text.empty() && text.find_first_not_of("0123456789") == std::string_view::npos;
}

}  // namespace

Result<Money> parse_money(std::string_view text) {
  const bool negative = text.starts_with('-');
  const std::string_view number = text.substr(negative ? 1 : 0);
  const std::size_t point = number.find('.');
  const std::string_view whole = number.substr(0, point);
  const std::string_view fraction =
      point == std::string_view::npos ? "0" : number.substr(point + 1);
  if (!is_digits(whole) || !is_digits(fraction)) {
    return fail(Reason::invalid, fmt::format("{} is not an amount", in_quotes(text)),
                "write digits with an optional point, such as 100 or 0.25");
  }
  if (fraction.size() > decimals) {
    return fail(Reason::invalid, fmt::format("{} is finer than a millionth", in_quotes(text)),
                "use at most six decimal places");
  }
  const auto micros = parse_integer(fmt::format("{}{:0<{}}", whole, fraction, decimals));
  if (!micros || *micros > money_max.micros) {
    return fail(Reason::invalid, fmt::format("{} is too large an amount", in_quotes(text)),
                fmt::format("use at most {}", money_max.micros / unit));
  }
  return Money{negative ? -*micros : *micros};
}

std::string to_string(Money money) {
  return fmt::format("{}{}.{:06}", money.micros < 0 ? "-" : "", std::abs(money.micros / unit),
                     std::abs(money.micros % unit));
}

}  // namespace spillway
