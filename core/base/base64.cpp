#include "core/base/base64.hpp"

#include <openssl/evp.h>

#include <algorithm>
#include <array>

#include "core/base/raw_bytes.hpp"

namespace spillway {
namespace {

// Turns a letter of either base64 alphabet into the other's, and all else into one of neither.
constexpr auto other_alphabet = [] {
  constexpr std::string_view shared =
      "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789";
  std::array<char, 256> table{};
  table.fill('!');
  for (const char letter : shared) table.at(static_cast<std::size_t>(letter)) = letter;
  table['+'] = '-';
  table['/'] = '_';
  table['-'] = '+';
  table['_'] = '/';
  return table;
}();

}  // namespace

// libsodium's codec takes constant time, and five times as long. No key passes through these.
std::string to_base64url(std::string_view data) {
  std::string text((data.size() + 2) / 3 * 4, '\0');
  EVP_EncodeBlock(writable(text), bytes_of(data), static_cast<int>(data.size()));
  text.resize((data.size() * 4 + 2) / 3);
  for (char& letter : text) letter = other_alphabet[static_cast<unsigned char>(letter)];
  return text;
}

Result<std::string> from_base64url(std::string_view text) {
  std::string usual((text.size() + 3) / 4 * 4, 'A');
  std::ranges::transform(text, usual.begin(),
                         [](unsigned char letter) { return other_alphabet[letter]; });
  std::string data(usual.size() / 4 * 3, '\0');
  const int size = EVP_DecodeBlock(writable(data), bytes_of(usual), static_cast<int>(usual.size()));
  // Stray bits at the end would give one signature a second spelling.
  const std::size_t end = text.size() * 3 / 4;
  if (size != std::ssize(data) || text.contains('+') || text.contains('/') ||
      text.size() % 4 == 1 || data.find_first_not_of('\0', end) != std::string::npos) {
    return fail(Reason::invalid, "the text is not base64url without padding");
  }
  data.resize(end);
  return data;
}

}  // namespace spillway
