#include "chain/address.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <cstdint>

#include "chain/bytes.hpp"
#include "core/base/text.hpp"

namespace spillway::chain {
namespace {

constexpr std::string_view prefix = "ve";
constexpr std::string_view start = "ve1";
constexpr std::string_view digits = "qpzry9x8gf2tvdw0s3jn54khce6mua7l";  // Five bits each.
constexpr std::size_t payload_digits = 32;
constexpr std::size_t check_digits = 6;

std::string checksum_of(std::string_view payload) {
  constexpr std::array<std::uint32_t, 5> generator{0x3b6a57b2, 0x26508e6d, 0x1ea119fa, 0x3d4233dd,
                                                   0x2a1462b3};
  std::uint32_t remainder = 1;
  const auto feed = [&](std::size_t digit) {
    const std::uint32_t overflow = remainder >> 25;
    remainder = ((remainder & 0x1ffffff) << 5) ^ static_cast<std::uint32_t>(digit);
    for (std::size_t bit = 0; bit < generator.size(); ++bit) {
      if ((overflow >> bit) & 1) remainder ^= generator.at(bit);
    }
  };
  for (const char letter : prefix) feed(static_cast<std::size_t>(letter >> 5));
  feed(0);
  for (const char letter : prefix) feed(static_cast<std::size_t>(letter & 31));
  for (const char digit : payload) feed(digits.find(digit));
  for (std::size_t each = 0; each < check_digits; ++each) feed(0);
  std::string checksum;
  for (std::size_t left = check_digits; left-- > 0;)
    checksum += digits[((remainder ^ 1) >> (5 * left)) & 31];
  return checksum;
}

}  // namespace

std::string address_bytes_of(std::string_view public_key) { return ripemd160(sha256(public_key)); }

std::string address_of(std::string_view public_key) {
  std::string payload;
  std::uint32_t bits = 0;
  int count = 0;
  for (const char byte : address_bytes_of(public_key)) {
    bits = (bits << 8) | static_cast<unsigned char>(byte);
    for (count += 8; count >= 5; count -= 5) payload += digits[(bits >> (count - 5)) & 31];
  }
  return fmt::format("{}{}{}", start, payload, checksum_of(payload));
}

Result<std::string> parse_address(std::string_view text) {
  const auto refuse = [&](std::string_view why) {
    return fail(Reason::invalid, fmt::format("the address {} {}", in_quotes(text), why),
                "copy it as 'spillway chain address' prints it");
  };
  std::string address = lower_case(text);
  if (!address.starts_with(start)) return refuse("does not start with ve1");
  if (address != text &&
      std::ranges::any_of(text, [](char each) { return each >= 'a' && each <= 'z'; }))
    return refuse("mixes upper and lower case");
  const std::string_view rest = std::string_view{address}.substr(start.size());
  if (rest.size() != payload_digits + check_digits) return refuse("is not 41 characters long");
  if (rest.find_first_not_of(digits) != std::string_view::npos ||
      !rest.ends_with(checksum_of(rest.substr(0, payload_digits))))
    return refuse("has a wrong character");
  return address;
}

}  // namespace spillway::chain
