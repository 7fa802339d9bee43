#include "cli/ledger/account_names.hpp"

#include "adapters/toml/reader.hpp"

namespace spillway::cli {

Result<finance::AccountNames> parse_account_names(std::string_view text, const std::string& path) {
  finance::AccountNames names;
  const auto read = settings::read_document(text, path, [&](const settings::Value& file) {
    for (const auto& entry : file.table()) {
      const settings::Value value = file.at(entry.first.str());
      const std::string key = lower_case(entry.first.str());
      const std::string name{trimmed(value.text("assets:bank"))};
      value.take(finance::check_account_key(key));
      value.take(finance::check_account_name(name));
      if (!names.emplace(key, name).second) value.refuse("is there twice", "keep one");
    }
  });
  if (!read) return fail(read.error());
  return names;
}

}  // namespace spillway::cli
