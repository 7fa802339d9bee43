#include "finance/focus.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "core/base/text.hpp"
#include "core/billing/iso_codes.hpp"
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
  if (digits.ends_with('.')) digits += '0';  // Or a reader takes the column for one of integers.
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

// In FOCUS's order, and then our own. One that a row leaves out is null.
constexpr std::array columns{"BilledCost",         "BillingAccountId",
                             "BillingAccountName", "BillingCurrency",
                             "BillingPeriodEnd",   "BillingPeriodStart",
                             "ChargeCategory",     "ChargeClass",
                             "ChargeDescription",  "ChargeFrequency",
                             "ChargePeriodEnd",    "ChargePeriodStart",
                             "ConsumedQuantity",   "ConsumedUnit",
                             "ContractedCost",     "ContractedUnitPrice",
                             "EffectiveCost",      "InvoiceIssuerName",
                             "ListCost",           "ListUnitPrice",
                             "PricingCategory",    "PricingQuantity",
                             "PricingUnit",        "ProviderName",
                             "PublisherName",      "ResourceId",
                             "ResourceName",       "ResourceType",
                             "ServiceCategory",    "ServiceName",
                             "ServiceSubcategory", "SkuId",
                             "SkuMeter",           "SkuPriceDetails",
                             "SkuPriceId",         "SubAccountId",
                             "SubAccountName",     "Tags",
                             "x_Partition",        "x_SlurmJobId",
                             "x_UsageRecordSeq",   "x_Statement",
                             "x_CorrectedPeriod"};
constexpr std::string_view tag_prefix = "spillway/";

using Row = std::map<std::string_view, std::string>;

Row account_cells(const std::string& tenant, const std::string& provider,
                  const std::string& currency, const std::string& period) {
  return {{"BillingAccountId", tenant},
          {"BillingAccountName", tenant},
          {"BillingCurrency", currency},
          {"BillingPeriodEnd", to_rfc3339(end_of_period(period))},
          {"BillingPeriodStart", to_rfc3339(start_of_period(period).value())},
          {"InvoiceIssuerName", provider},
          {"ProviderName", provider},
          {"PublisherName", provider},
          {"ServiceCategory", "Compute"},
          {"ServiceName", "HPC Batch"},
          {"ServiceSubcategory", "Other (Compute)"}};
}

Row price_cells(const std::string& sku, const std::string& meter, Money price, Wide units,
                const std::string& unit) {
  const std::string cost = decimal(units * price.micros, hour_places + 6);
  return {{"ContractedCost", cost},
          {"ContractedUnitPrice", to_string(price)},
          {"ListCost", cost},
          {"ListUnitPrice", to_string(price)},
          {"PricingCategory", "Standard"},
          {"PricingQuantity", decimal(units, hour_places)},
          {"PricingUnit", unit},
          {"SkuId", sku},
          {"SkuMeter", meter},
          {"SkuPriceId", sku + "@" + to_string(price)}};
}

// Each row needs a price and a quantity, so a sum of money is that many credits, at one each.
Row credit_cells(const std::string& seller, Money amount) {
  return price_cells(seller + "/credit", "Credit", {1'000'000}, Wide{amount.micros} * 1000,
                     "Credits");
}

Row meter_cells(const UsageRecord& record, const Part& part) {
  if (part.meter.empty()) {
    Row row = credit_cells(record.site, part.amount);
    row.merge(Row{{"ConsumedQuantity", row.at("PricingQuantity")}, {"ConsumedUnit", "Credits"}});
    return row;
  }
  const Wide hours =
      std::clamp<Wide>(rounded(part.quantity * hour_scale, Wide{3600} * part.per_unit),
                       -hour_scale * money_max.micros / 100, hour_scale * money_max.micros / 100);
  Row row = price_cells(fmt::format("{}/{}/{}", record.site, record.partition, part.sku),
                        part.meter, part.price, hours, part.unit + "-Hours");
  row["ConsumedQuantity"] =
      decimal(Wide{part.quantity} * hour_scale * 10 / part.per_unit, hour_places + 1);
  row["ConsumedUnit"] = part.unit + "-Seconds";
  return row;
}

std::string tags_of(const UsageRecord& record) {
  std::map<std::string, std::string> tags;
  for (const auto& [key, value] : {std::pair{"project", record.project},
                                   {"member", record.member},
                                   {"workflow", record.parent}}) {
    if (!value.empty()) tags[std::string{tag_prefix} + key] = value;
  }
  return tags.empty() ? "" : to_json(tags);
}

Row row_for(const UsageRecord& record, const Part& part) {
  Row row{// The tenant has paid the market in advance, and that purchase has the billed cost.
          {"BilledCost", "0.0"},
          {"ChargeCategory", "Usage"},
          {"ChargeClass", record.corrects ? "Correction" : ""},
          {"ChargeDescription", description_of(record, part)},
          {"ChargeFrequency", part.meter.empty() ? "One-Time" : "Usage-Based"},
          {"ChargePeriodEnd", to_rfc3339(std::max(record.end, record.start + Seconds{1}))},
          {"ChargePeriodStart", to_rfc3339(record.start)},
          {"EffectiveCost", to_string(part.amount)},
          {"ResourceId", fmt::format("{}/{}", record.site, record.job)},
          {"ResourceName", record.name},
          {"ResourceType", "Batch Job"},
          {"SubAccountId", record.project},
          {"SubAccountName", record.project},
          {"Tags", tags_of(record)},
          {"x_Partition", record.partition},
          {"x_SlurmJobId", std::to_string(std::to_underlying(record.slurm_job_id))},
          {"x_UsageRecordSeq", std::to_string(record.seq)},
          {"x_Statement",
           statement_number(series_of(record.site, record.ledger), record.period, record.tenant)},
          {"x_CorrectedPeriod", record.corrects.value_or(Correction{}).period}};
  row.merge(account_cells(record.tenant, record.site, record.currency, record.period));
  row.merge(meter_cells(record, part));
  return row;
}

std::string_view type_of(std::string_view column) {
  if (column.ends_with("Cost") || column.ends_with("Quantity") || column.ends_with("UnitPrice"))
    return "DECIMAL";
  if (column.ends_with("Start") || column.ends_with("End")) return "DATETIME";
  return column == "Tags" || column == "SkuPriceDetails" ? "JSON" : "STRING";
}

Cells cells_in(Row row, bool for_excel) {
  Cells cells;
  for (const char* column : columns) {
    const bool may_run = for_excel && type_of(column) != "DECIMAL";
    cells.emplace_back(column, may_run ? text(row[column]) : exact_text(row[column]));
  }
  return cells;
}

Result<void> check_currency(const std::string& currency) {
  if (is_national_currency(currency)) return {};
  return fail(Reason::invalid,
              fmt::format("FOCUS bills only in national currencies, and this ledger keeps {}",
                          in_quotes(currency)),
              "export csv instead");
}

}  // namespace

std::string focus_header() { return header_of(cells_in({}, false)); }

Result<std::string> focus_rows(const UsageRecord& record, bool for_excel) {
  if (auto national = check_currency(record.currency); !national) return fail(national.error());
  std::string rows;
  for (const Part& part : parts_of(record))
    rows += row_of(cells_in(row_for(record, part), for_excel));
  return rows;
}

Result<std::string> focus_row(const Payment& payment, const std::string& market, bool for_excel) {
  if (payment.kind != PaymentKind::deposit && payment.kind != PaymentKind::refund) return "";
  if (auto national = check_currency(payment.currency); !national) return fail(national.error());
  const std::string seller = "market-" + market;
  Row row{{"BilledCost", to_string(payment.gain)},
          {"ChargeCategory", "Purchase"},
          {"ChargeDescription",
           fmt::format("Prepaid credit, {} {}", in_words(payment), payment.reference)},
          {"ChargeFrequency", "One-Time"},
          {"ChargePeriodEnd", to_rfc3339(payment.at + Seconds{1})},
          {"ChargePeriodStart", to_rfc3339(payment.at)},
          {"EffectiveCost", "0.0"}};
  row.merge(account_cells(payment.party, seller, payment.currency, period_at(payment.at)));
  row.merge(credit_cells(seller, payment.gain));
  return row_of(cells_in(std::move(row), for_excel));
}

std::string focus_metadata() {
  std::vector<std::string> definitions;
  definitions.reserve(columns.size());
  for (const std::string_view name : columns) {
    definitions.push_back(fmt::format(
        R"(  {{"ColumnName": "{}", "DataType": "{}"{}}})", name, type_of(name),
        name == "Tags" ? fmt::format(R"(, "ProviderTagPrefixes": ["{}"])", tag_prefix) : ""));
  }
  return fmt::format(
      R"({{"DataGenerator": "Spillway", "FocusVersion": "1.2", "SchemaId": "spillway-focus-2",
 "CreationDate": "2027-01-01T00:00:00Z", "ColumnDefinition": [
{}
]}}
)",
      fmt::join(definitions, ",\n"));
}

}  // namespace spillway::finance
