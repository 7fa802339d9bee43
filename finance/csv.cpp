#include "finance/csv.hpp"

#include <fmt/format.h>

#include "core/base/text.hpp"

namespace spillway::finance {
namespace {

std::string number(std::optional<std::int64_t> value) {
  return value ? std::to_string(*value) : "";
}

template <class T>
std::string by_type(const std::map<std::string, T>& values) {
  using std::to_string;
  std::vector<std::string> parts;
  parts.reserve(values.size());
  for (const auto& [type, value] : values) parts.push_back(type + ":" + to_string(value));
  return text(fmt::to_string(fmt::join(parts, " ")));
}

Cells cells_of(const UsageRecord& record) {
  const Quantities& held = record.quantities;
  return {{"site", text(record.site)},
          {"seq", number(record.seq)},
          {"tenant", text(record.tenant)},
          {"tenant_seq", number(record.tenant_seq)},
          {"job", text(record.job)},
          {"task", number(record.task)},
          {"run", number(record.run)},
          {"name", text(record.name)},
          {"project", text(record.project)},
          {"member", text(record.member)},
          {"parent", text(record.parent)},
          {"partition", text(record.partition)},
          {"slurm_job_id", number(std::to_underlying(record.slurm_job_id))},
          {"start", to_rfc3339(record.start)},
          {"end", to_rfc3339(record.end)},
          {"seconds", number(record.seconds)},
          {"cpu_seconds", number(held.cpu_seconds)},
          {"memory_mib_seconds", number(held.memory_mib_seconds)},
          {"gpu_seconds", number(gpu_count({.gpus = held.gpu_seconds}))},
          {"gpu_seconds_by_type", by_type(held.gpu_seconds)},
          {"cpu_used_seconds", number(record.cpu_used_seconds)},
          {"price_cpu_hour", to_string(record.prices.cpu_hour)},
          {"price_memory_gib_hour", to_string(record.prices.memory_gib_hour)},
          {"price_gpu_hour", by_type(record.prices.gpu_hour)},
          {"amount", to_string(record.amount)},
          {"run_total", to_string(record.run_total)},
          {"ceiling", to_string(record.ceiling)},
          {"currency", text(record.currency)},
          {"relief", record.relief ? std::string{name_of(*record.relief)} : ""},
          {"last", record.last ? "true" : "false"},
          {"class", text(record.priority_class)},
          {"period", record.period},
          {"kind", std::string{kind_of(record)}},
          {"corrects_period", text(record.corrects.value_or(Correction{}).period)},
          {"corrects_statement", text(record.corrects.value_or(Correction{}).statement)},
          {"credit_reason", text(record.credit.value_or(Goodwill{}).reason)},
          {"credit_reference", text(record.credit.value_or(Goodwill{}).reference)}};
}

template <std::size_t part>
std::string line_of(const Cells& cells) {
  std::string line;
  for (const auto& cell : cells) line.append(std::get<part>(cell)).append(",");
  line.back() = '\r';
  return line + '\n';
}

}  // namespace

// A spreadsheet runs a cell that starts like a formula, even a quoted one, unless an apostrophe
// leads. An apostrophe of the text's own gets one too, so that removing one restores any text.
std::string text(std::string_view value) {
  const std::string cell = printable(value);
  const bool needs_guard = cell.starts_with('\'') || trimmed(cell).find_first_of("=+-@") == 0;
  return exact_text((needs_guard ? "'" : "") + std::string{value});
}

std::string exact_text(std::string_view value) {
  std::string cell = printable(value);
  if (cell.find_first_of("\",; ") == std::string::npos) return cell;
  std::string quoted = "\"";
  for (const char each : cell) quoted.append(each == '"' ? 2 : 1, each);
  return quoted + '"';
}

std::string header_of(const Cells& cells) { return line_of<0>(cells); }
std::string row_of(const Cells& cells) { return line_of<1>(cells); }

Cells cells_of(const Payment& payment) {
  return {{"id", number(payment.id)},
          {"at", to_rfc3339(payment.at)},
          {"party", text(payment.party)},
          {"kind", std::string{name_of(payment.kind)}},
          {"reversal", payment.is_reversal ? "true" : "false"},
          {"gain", to_string(payment.gain)},
          {"currency", text(payment.currency)},
          {"reference", text(payment.reference)},
          {"other", text(payment.other)},
          {"reason", text(payment.reason)}};
}

std::string csv_header() { return line_of<0>(cells_of(UsageRecord{})); }
std::string csv_row(const UsageRecord& record) { return line_of<1>(cells_of(record)); }

}  // namespace spillway::finance
