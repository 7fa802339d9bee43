// Which signed records and statements a command means.
#pragma once

#include "cli/framework/connection.hpp"

namespace spillway::cli {

// The given parameters, and those that `Selection` and a `RecordSource` read.
std::vector<Parameter> with_selection(std::vector<Parameter> parameters);

// The same, with those that only a record can meet.
std::vector<Parameter> with_filters(std::vector<Parameter> parameters);

Parameter excel_flag();
Parameter market_option();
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

}  // namespace spillway::cli
