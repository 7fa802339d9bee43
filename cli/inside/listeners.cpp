#include "cli/inside/listeners.hpp"

#include <arpa/inet.h>
#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <charconv>

#include "adapters/tunnel/sockets.hpp"
#include "core/base/input_limits.hpp"
#include "core/base/text.hpp"

namespace spillway::cli {
namespace {

constexpr std::size_t table_bytes_max = 64 * limits::mib;
constexpr Seconds connect_patience{3};

// The kernel prints each of an address's words as a number.
std::string address_of(std::string_view hex) {
  constexpr std::size_t word_digits = 8;
  std::array<std::uint32_t, 4> words{};
  if (hex.size() != word_digits && hex.size() != words.size() * word_digits) return {};
  for (std::size_t at = 0; at < hex.size() / word_digits; ++at) {
    const std::string_view digits = hex.substr(at * word_digits, word_digits);
    std::from_chars(digits.begin(), digits.end(), words.at(at), 16);
  }
  const bool is_short = hex.size() == word_digits;
  if (words == decltype(words){}) return is_short ? "127.0.0.1" : "::1";  // It takes any.
  std::array<char, INET6_ADDRSTRLEN> text{};
  return inet_ntop(is_short ? AF_INET : AF_INET6, words.data(), text.data(), text.size());
}

std::vector<Listener> listeners_on(std::int64_t port) {
  std::vector<Listener> all;
  for (const char* table : {"/proc/net/tcp", "/proc/net/tcp6"}) {
    std::ranges::move(listeners_in(read_file(table, table_bytes_max).value_or(""), port),
                      std::back_inserter(all));
  }
  return all;
}

bool is_foreign(const Listener& listener) { return listener.owner != geteuid(); }

}  // namespace

std::vector<Listener> listeners_in(std::string_view table, std::int64_t port) {
  constexpr std::string_view listening = "0A";
  const std::string ending = fmt::format(":{:04X}", port);
  std::vector<Listener> found;
  for (const std::string_view line : split_at(table, '\n')) {
    if (!line.contains(ending)) continue;
    auto fields = split_at(line, ' ');
    std::erase(fields, "");
    if (fields.size() < 8 || fields[3] != listening || !fields[1].ends_with(ending)) continue;
    found.push_back({address_of(fields[1].substr(0, fields[1].find(':'))),
                     static_cast<uid_t>(parse_integer(fields[7]).value_or(0))});
  }
  return found;
}

// Another user's listener on the same port, even at another address, could be the one that answers.
Result<Fd> connect_to_own(std::int64_t port) {
  const auto refusal = fail(
      Reason::forbidden,
      fmt::format("port {} of the job's node is another user's; have the job take another", port));
  const std::vector<Listener> before = listeners_on(port);
  if (before.empty())
    return fail(Reason::not_found, fmt::format("nothing listens on port {} of the job", port));
  if (std::ranges::any_of(before, is_foreign)) return refusal;
  auto socket = connect_to(before.front().address, port, connect_patience);
  if (!socket) {
    return fail(Reason::unavailable,
                fmt::format("port {} of the job does not answer: {}", port, socket.error().cause));
  }
  if (std::ranges::any_of(listeners_on(port), is_foreign)) return refusal;
  return socket;
}

}  // namespace spillway::cli
