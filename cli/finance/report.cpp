// spillway usage report
#include <fmt/format.h>

#include <algorithm>

#include "cli/finance/commands.hpp"
#include "cli/finance/source.hpp"
#include "core/base/text.hpp"
#include "finance/csv.hpp"

namespace spillway::cli {
namespace {

using enum Parameter::Kind;

struct Sum {
  std::map<std::string, std::string> keys;
  std::int64_t records = 0;
  Quantities quantities;
  Money amount;
  std::string currency;

  void add(const UsageRecord& record) {
    ++records;
    quantities = std::move(quantities) + record.quantities;
    amount = bounded(amount + record.amount);
    currency = record.currency;
  }
};

void describe(Json& json, Sum& sum) {
  for (auto& [name, value] : sum.keys) json.field(name, value);
  json.field("records", sum.records);
  describe(json, sum.quantities);
  json.field("amount", sum.amount);
  json.field("currency", sum.currency);
}

std::map<std::string, std::string> keys_of(const UsageRecord& record) {
  return {{"period", record.period},
          {"day", to_rfc3339(record.start).substr(0, 10)},
          {"site", record.site},
          {"tenant", record.tenant},
          {"partition", record.partition},
          {"project", record.project},
          {"member", record.member},
          {"workflow", record.parent},
          {"job", record.job},
          {"kind", std::string{kind_of(record)}}};
}

std::vector<std::string> columns_of(const Arguments& arguments) {
  const std::string list = lower_case(arguments.get("--by", "period,site,tenant"));
  std::vector<std::string> columns;
  for (const std::string_view word : split_at(list, ',')) {
    if (keys_of({}).contains(columns.emplace_back(trimmed(word)))) continue;
    throw Failure{
        Reason::invalid, "--by cannot hold " + in_quotes(word),
        "use period, day, site, tenant, partition, project, member, workflow, job or kind"};
  }
  return columns;
}

finance::Cells sum_cells(const std::vector<std::string>& columns, const Sum& sum) {
  finance::Cells cells;
  for (const std::string& column : columns)
    cells.emplace_back(column.c_str(), sum.keys.contains(column) ? sum.keys.at(column) : "");
  const auto hours = [](std::int64_t seconds, double per_unit) {
    return fmt::format("{:.3f}", static_cast<double>(seconds) / 3600 / per_unit);
  };
  cells.insert(cells.end(),
               {{"records", std::to_string(sum.records)},
                {"cpu_hours", hours(sum.quantities.cpu_seconds, 1)},
                {"gib_hours", hours(sum.quantities.memory_mib_seconds, 1024)},
                {"gpu_hours", hours(gpu_count({.gpus = sum.quantities.gpu_seconds}), 1)},
                {"amount", to_string(sum.amount)}});
  return cells;
}

void print_table(const std::vector<std::string>& columns, std::vector<Sum> sums, Sum total) {
  std::vector<std::string> headings;
  for (std::string column : columns) {
    std::ranges::transform(column, column.begin(),
                           [](unsigned char each) { return std::toupper(each); });
    headings.push_back(std::move(column));
  }
  headings.insert(headings.end(), {">RECORDS", ">CPU-HOURS", ">GIB-HOURS", ">GPU-HOURS",
                                   ">" + printable(total.currency)});
  Table table{headings};
  if (!columns.empty()) total.keys[columns.front()] = "Total";
  if (!columns.empty()) sums.push_back(std::move(total));
  for (const Sum& sum : sums) {
    std::vector<std::string> row;
    for (auto& [name, cell] : sum_cells(columns, sum)) row.push_back(std::move(cell));
    table.add(std::move(row));
  }
  print(table.text());
}

void print_csv(const std::vector<std::string>& columns, std::vector<Sum> sums, bool for_excel) {
  const auto cells = [&](Sum sum) {
    for (auto& [name, value] : sum.keys) value = finance::text(value);
    finance::Cells all = sum_cells(columns, sum);
    all.emplace_back("currency", finance::text(sum.currency));
    return all;
  };
  print(fmt::format("{}{}", for_excel ? finance::byte_order_mark : "",
                    finance::header_of(cells({}))));
  for (Sum& sum : sums) print(finance::row_of(cells(std::move(sum))));
}

}  // namespace

int report_usage(const Arguments& arguments, const RecordSource& source) {
  constexpr std::size_t rows_max = 1'000'000;
  const auto columns = columns_of(arguments);
  std::map<std::vector<std::string>, Sum> groups;
  Sum total;
  source.read_records(source.selection(), [&](const std::string&, const UsageRecord& record) {
    const auto all = keys_of(record);
    std::vector<std::string> key;
    key.reserve(columns.size());
    for (const std::string& column : columns) key.push_back(all.at(column));
    Sum& sum = groups[key];
    for (const std::string& column : columns) sum.keys.try_emplace(column, all.at(column));
    sum.add(record);
    total.add(record);
    if (groups.size() > rows_max)
      throw Failure{Reason::too_large, "the report has over a million rows",
                    "narrow it with --period"};
  });
  std::vector<Sum> sums;
  sums.reserve(groups.size());
  for (auto& [key, sum] : groups) sums.push_back(std::move(sum));
  if (arguments.has("--json")) {
    print_json(sums);
  } else if (arguments.has("--csv") || arguments.has("--excel")) {
    print_csv(columns, std::move(sums), arguments.has("--excel"));
  } else {
    sums.empty() ? print("No usage matches.\n")
                 : print_table(columns, std::move(sums), std::move(total));
  }
  return 0;
}

Command report_command() {
  return {.name = "report",
          .summary = "Add usage up by month, tenant, site, project, member and more",
          .parameters = with_filters(
              {{option, "--by",
                "Of period, day, site, tenant, partition, project, member, workflow, job and kind",
                "LIST"},
               {flag, "--csv", "Print CSV"},
               excel_flag(),
               json_flag()}),
          .example = "spillway usage report --period 2026-03 --by project,partition",
          .run = from_ledger_or_journal<report_usage>};
}

}  // namespace spillway::cli
