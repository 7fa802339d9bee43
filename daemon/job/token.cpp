#include "daemon/job/token.hpp"

#include <fmt/core.h>

#include "core/base/text.hpp"
#include "core/ports/scheduler.hpp"

namespace spillway {

constexpr std::size_t digest_length = 64;

std::string make_token(const Digest& digest, std::int64_t number, const std::string& random) {
  return fmt::format("{}{}.{}.{}", token_prefix, digest, number, random);
}

std::string sealed(const std::string& token, const std::string& user, const SecretKey& key) {
  return fmt::format("{}.{:.16}", token,
                     sha256_hex(key.sign(fmt::format("job token {} {}", token, user))));
}

bool has_seal(const std::string& token, const std::string& user, const SecretKey& key) {
  return token == sealed(token.substr(0, token.rfind('.')), user, key);
}

std::optional<TokenParts> parse_token(std::string_view token) {
  constexpr std::size_t length_max = 128;
  constexpr std::size_t number_at = token_prefix.size() + digest_length + 1;
  if (!token.starts_with(token_prefix) || token.size() <= number_at || token.size() > length_max) {
    return std::nullopt;
  }
  const std::string_view rest = token.substr(number_at);
  const auto number = parse_integer(rest.substr(0, rest.find('.')));
  if (!number || !std::in_range<std::uint32_t>(*number)) return std::nullopt;
  return TokenParts{std::string{token.substr(token_prefix.size(), digest_length)}, *number};
}

}  // namespace spillway
