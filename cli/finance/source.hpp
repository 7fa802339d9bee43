// Where signed records come from: the ledger or, with --config, the site's own journal.
#pragma once

#include <functional>

#include "cli/connection.hpp"
#include "daemon/journal/journal.hpp"

namespace spillway::cli {

// The given parameters, and those that `Selection` and the source read.
std::vector<Parameter> with_selection(std::vector<Parameter> parameters);

Parameter excel_flag();
Periods periods_of(const Arguments& arguments);

struct Selection {
  static Selection of(const Arguments& arguments);
  [[nodiscard]] bool holds(const UsageRecord& record) const;
  [[nodiscard]] bool holds(const std::string& site, const std::string& tenant,
                           const std::string& period) const;

  ledger::UsageQuery query;
  Periods periods;
  std::optional<std::string> partition;
  std::optional<std::string> project;
  std::int64_t after = 0;
};

using TakeRecord = std::function<void(const std::string& compact, const UsageRecord& record)>;

Journal journal_of(const Arguments& arguments);

// Which of the site's markets a command means.
Parameter market_option();
std::string market_of(const Arguments& arguments);

void for_each_record(Journal& journal, const std::string& market, const Selection& selection,
                     const TakeRecord& take);
void for_each_record(ledger::Client& client, const Selection& selection, const TakeRecord& take);
void for_each_record(const Arguments& arguments, const TakeRecord& take);

std::string signed_head(const Arguments& arguments, const Selection& selection);

}  // namespace spillway::cli
