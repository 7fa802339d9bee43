// An input's first line is a payment's reference, and the rest a file of account names.
#include <algorithm>

#include "cli/ledger/account_names.hpp"
#include "tests/fuzz/target.hpp"

int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  using namespace spillway;
  using namespace spillway::fuzz;
  const auto [reference, text] = cut(text_of(data, size), '\n');
  const auto names = cli::parse_account_names(text, "/accounts.toml");
  if (!names) return 0;
  const std::string entry = finance::Journal{"", "USD", *names}.entry(
      {{}, "2026-03", std::string{reference}, "deposits/", "available/acme", {1}});
  require(entry.empty() || (std::ranges::count(entry, '\n') == 4 && !entry.contains(';')),
          "an entry has two postings and no comment", entry);
  return 0;
}
