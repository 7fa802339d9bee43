// What a tenant can put into a message's headers: an address, and a job's name.
#include "core/job/mail.hpp"

#include <algorithm>

#include "adapters/mail/smtp.hpp"
#include "tests/fuzz/target.hpp"

extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  using namespace spillway;
  using fuzz::require;
  const std::string_view text = fuzz::text_of(data, size);
  if (const auto address = plain_address(text); fuzz::accepted(address)) {
    require(plain_address(*address) == address, "an address has one spelling", text);
    require(address->find_first_of("\r\n <>,;:\"\\") == std::string::npos, "an address is one",
            text);
  }
  const std::string header = mail::header_text(text);
  for (bool is_first = true; std::string_view line : split_at(header, '\n')) {
    if (line.ends_with('\r')) line.remove_suffix(1);
    require(std::exchange(is_first, false) || line.starts_with(' '), "a header is one", text);
    require(line.size() < 980 &&
                std::ranges::all_of(line, [](char each) { return each >= ' ' && each <= '~'; }),
            "a header has short lines of ASCII", text);
  }
  return 0;
}
