#include "finance/focus.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "core/base/text.hpp"
#include "core/billing/statement.hpp"
#include "finance/csv.hpp"

namespace spillway::finance {
namespace {

__extension__ using Wide = __int128;

constexpr int hour_places = 9;
constexpr Wide hour_scale = 1'000'000'000;

// A row's part of a record. A credit has one with no name.
struct Part {
  std::string meter;
  std::string sku;
  std::string unit;
  std::int64_t quantity = 0;  // In seconds times `per_unit`.
  std::int64_t per_unit = 1;
  Money price;
  Money amount;
};

std::string decimal(Wide scaled, int places) {
  std::string digits = fmt::format("{:0{}}", scaled < 0 ? -scaled : scaled, places + 1);
  digits.insert(digits.end() - places, '.');
  digits.erase(digits.find_last_not_of('0') + 1);
  if (digits.ends_with('.')) digits.pop_back();
  return (scaled < 0 ? "-" : "") + digits;
}

// Half goes away from zero, so that what is given back mirrors what was charged.
Wide rounded(Wide dividend, Wide divisor) {
  return (dividend + (dividend < 0 ? -divisor : divisor) / 2) / divisor;
}

std::vector<Part> parts_of(const UsageRecord& record) {
  if (record.credit) return {{.amount = record.amount}};
  const auto& [cpu, memory, gpus] = record.quantities;
  const Prices& prices = record.prices;
  std::vector<Part> parts{{"CPU", "cpu", "Core", cpu, 1, prices.cpu_hour},
                          {"Memory", "memory", "GiB", memory, 1024, prices.memory_gib_hour}};
  for (const auto& [type, seconds] : gpus) {
    parts.push_back({"GPU", "gpu:" + type, "GPU", seconds, 1,
                     prices.gpu_hour.contains(type) ? prices.gpu_hour.at(type) : Money{}});
  }
  std::erase_if(parts, [](const Part& part) { return part.quantity == 0; });
  Money rest = record.amount;
  for (Part& part : parts) {
    const Wide cost = rounded(Wide{part.quantity} * part.price.micros, Wide{3600} * part.per_unit);
    part.amount = {
        static_cast<std::int64_t>(std::clamp<Wide>(cost, -money_max.micros, money_max.micros))};
    rest = bounded(rest - part.amount);
  }
  if (parts.empty()) return rest == Money{} ? parts : std::vector<Part>{{.amount = rest}};
  // A run's total is rounded once, so its meters can miss it by a millionth or two.
  std::ranges::max_element(parts, {}, [](const Part& part) {
    return std::pair{std::max(part.amount, -part.amount), part.price};
  })->amount += rest;
  return parts;
}

std::string description_of(const UsageRecord& record, const Part& part) {
  if (record.credit) return fmt::format("Credit for job {}: {}", record.job, record.credit->reason);
  return fmt::format("{} of job {} in partition {}", part.meter, record.job, record.partition);
}

Cells cells_of(const UsageRecord& record, const Part& part) {
  const bool metered = !part.meter.empty();
  const auto if_metered = [&](std::string cell) { return metered ? std::move(cell) : ""; };
  const Wide hours =
      std::clamp<Wide>(rounded(part.quantity * hour_scale, Wide{3600} * part.per_unit),
                       -hour_scale * money_max.micros / 100, hour_scale * money_max.micros / 100);
  const std::string list_cost =
      metered ? decimal(hours * part.price.micros, hour_places + 6) : to_string(part.amount);
  const std::string sku = fmt::format("{}/{}/{}", record.site, record.partition, part.sku);
  std::map<std::string, std::string> tags;
  if (!record.project.empty()) tags["project"] = record.project;
  if (!record.member.empty()) tags["member"] = record.member;
  if (!record.parent.empty()) tags["workflow"] = record.parent;
  const std::string site = text(record.site);
  return {
      // The tenant has paid the market in advance, so the site's statement asks for nothing.
      {"BilledCost", "0"},
      {"BillingAccountId", text(record.tenant)},
      {"BillingAccountName", text(record.tenant)},
      {"BillingCurrency", record.currency},
      {"BillingPeriodEnd", to_rfc3339(end_of_period(record.period))},
      {"BillingPeriodStart", to_rfc3339(start_of_period(record.period).value())},
      {"ChargeCategory", metered ? "Usage" : "Adjustment"},
      {"ChargeClass", record.corrects ? "Correction" : ""},
      {"ChargeDescription", text(description_of(record, part))},
      {"ChargeFrequency", metered ? "Usage-Based" : "One-Time"},
      {"ChargePeriodEnd", to_rfc3339(std::max(record.end, record.start + Seconds{1}))},
      {"ChargePeriodStart", to_rfc3339(record.start)},
      {"ConsumedQuantity",
       if_metered(decimal(Wide{part.quantity} * hour_scale * 10 / part.per_unit, hour_places + 1))},
      {"ConsumedUnit", if_metered(part.unit + "-Seconds")},
      {"ContractedCost", list_cost},
      {"ContractedUnitPrice", if_metered(to_string(part.price))},
      {"EffectiveCost", to_string(part.amount)},
      {"InvoiceIssuerName", site},
      {"ListCost", list_cost},
      {"ListUnitPrice", if_metered(to_string(part.price))},
      {"PricingCategory", if_metered("Standard")},
      {"PricingQuantity", if_metered(decimal(hours, hour_places))},
      {"PricingUnit", if_metered(part.unit + "-Hours")},
      {"ProviderName", site},
      {"PublisherName", site},
      {"ResourceId", text(fmt::format("{}/{}", record.site, record.job))},
      {"ResourceName", text(record.name)},
      {"ResourceType", "Batch Job"},
      {"ServiceCategory", "Compute"},
      {"ServiceName", "HPC Batch"},
      {"ServiceSubcategory", "Other (Compute)"},
      {"SkuId", if_metered(text(sku))},
      {"SkuMeter", part.meter},
      {"SkuPriceDetails", ""},
      {"SkuPriceId", if_metered(text(sku + "@" + to_string(part.price)))},
      {"SubAccountId", text(record.project)},
      {"SubAccountName", text(record.project)},
      {"Tags", tags.empty() ? "" : text(to_json(tags))},
      {"x_Partition", text(record.partition)},
      {"x_SlurmJobId", std::to_string(std::to_underlying(record.slurm_job_id))},
      {"x_UsageRecordSeq", std::to_string(record.seq)},
      {"x_Statement",
       text(statement_number(series_of(record.site, record.ledger), record.period, record.tenant))},
      {"x_CorrectedPeriod", text(record.corrects.value_or(Correction{}).period)}};
}

Cells blank_row() { return cells_of({.period = "2000-01"}, {}); }

std::string_view type_of(std::string_view column) {
  if (column.ends_with("Cost") || column.ends_with("Quantity") || column.ends_with("UnitPrice"))
    return "DECIMAL";
  if (column.ends_with("Start") || column.ends_with("End")) return "DATETIME";
  return column == "Tags" || column == "SkuPriceDetails" ? "JSON" : "STRING";
}

}  // namespace

std::string focus_header() { return header_of(blank_row()); }

Result<std::string> focus_rows(const UsageRecord& record) {
  const auto is_capital = [](char letter) { return letter >= 'A' && letter <= 'Z'; };
  if (record.currency.size() != 3 || !std::ranges::all_of(record.currency, is_capital)) {
    return fail(Reason::invalid,
                fmt::format("FOCUS bills only in national currencies, and this ledger keeps {}",
                            in_quotes(record.currency)),
                "export csv instead");
  }
  std::string rows;
  for (const Part& part : parts_of(record)) rows += row_of(cells_of(record, part));
  return rows;
}

std::string focus_metadata() {
  std::vector<std::string> columns;
  for (const auto& [name, cell] : blank_row())
    columns.push_back(
        fmt::format(R"(  {{"ColumnName": "{}", "DataType": "{}"}})", name, type_of(name)));
  return fmt::format(
      R"({{"DataGenerator": "Spillway", "FocusVersion": "1.2", "SchemaId": "spillway-focus-1",
 "CreationDate": "2026-12-26T00:00:00Z", "ColumnDefinition": [
{}
]}}
)",
      fmt::join(columns, ",\n"));
}

}  // namespace spillway::finance
