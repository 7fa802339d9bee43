#include "cli/finance/verify_records.hpp"

#include <fmt/core.h>

#include <istream>

#include <deque>
#include <future>

#include "adapters/files/files.hpp"
#include "adapters/sqlite/database.hpp"

#include "core/base/input_limits.hpp"
#include "core/base/text.hpp"
#include "core/crypto/jws.hpp"

namespace spillway::cli {
namespace {

constexpr std::size_t line_bytes_max = limits::usage_record_bytes + 64;  // Room for blanks.
constexpr std::size_t batch_lines = 256;                                 // One thread's at a time.
constexpr const char* export_again = "write it with `spillway usage export --format jws`";

// A file in the wrong form is no sign of tampering, and is not reported as one.
Result<void> check_form(std::string_view line) {
  if (line.contains('\0')) {
    return fail(Reason::invalid, "it holds NUL bytes, as a UTF-16 or compressed file does",
                "save the export as plain UTF-8 text");
  }
  if (line.contains('\r')) {
    return fail(Reason::invalid, "the file's lines end with a bare carriage return",
                "save it with Unix or Windows line ends");
  }
  if (line.contains(',') || line.contains(';'))
    return fail(Reason::invalid, "it is CSV or other text, which has no signature", export_again);
  if (claimed_signer(Signed::statement, line)) {
    return fail(Reason::invalid, "it is a statement, not a usage record",
                "name the exported records first, and this file with --statement");
  }
  if (claimed_signer(Signed::head, line)) {
    return fail(Reason::invalid, "it is a head, not a usage record",
                "name the exported records first, and this file with --head");
  }
  return {};
}

struct Line {
  std::int64_t number = 0;
  std::string text;
  std::optional<Opened> opened;
};
using Batch = std::vector<Line>;

// Gives the lines before the first that cannot be a record.
class Reader {
 public:
  explicit Reader(std::istream& file) : file_(&file) {}

  [[nodiscard]] bool is_done() const { return fault_ || file_->eof(); }
  [[nodiscard]] const std::optional<Fault>& fault() const { return fault_; }

  Batch next_batch() {
    Batch batch;
    while (!is_done() && batch.size() < batch_lines) {
      if (const std::string_view line = next_line(); !fault_ && !line.empty())
        batch.push_back({number_, std::string{line}});
    }
    return batch;
  }

 private:
  std::string_view next_line() {
    ++number_;
    file_->getline(buffer_.data(), std::ssize(buffer_));
    if (file_->bad()) {
      fault_ = {.error = {Reason::invalid, "it cannot be read: " + errno_text()}};
      return {};
    }
    const auto length = static_cast<std::size_t>(file_->gcount() - (file_->good() ? 1 : 0));
    const std::string_view line = trimmed(without_bom({buffer_.data(), length}));
    if (auto form = check_form(line); !form) {
      fault_ = {number_, {}, form.error()};
    } else if (file_->fail() && !file_->eof()) {
      fault_ = {number_,
                {},
                {Reason::too_large,
                 fmt::format("it is longer than a record's {} bytes", limits::usage_record_bytes),
                 export_again}};
    }
    return line;
  }

  std::istream* file_;
  std::string buffer_ = std::string(line_bytes_max + 1, '\0');
  std::int64_t number_ = 0;
  std::optional<Fault> fault_;
};

Batch opened_with(Batch batch, const PublicKey& key) {
  for (Line& line : batch) line.opened.emplace(line.text, key);
  return batch;
}

// Ids mostly rise, so in this order the pages in use stay few.
JobTotals totals_on_disk() {
  const auto totals = std::make_shared<sqlite::Database>(
      sqlite::Database::scratch("CREATE TABLE totals (job INTEGER, request TEXT, amount INTEGER, "
                                "PRIMARY KEY (job, request)) WITHOUT ROWID"));
  return [totals](const UsageRecord& record) {
    const auto earlier = totals->integer("SELECT amount FROM totals WHERE job = ? AND request = ?",
                                         record.job, record.request);
    const Money total = Money{earlier.value_or(0)} + record.amount;
    totals->run("REPLACE INTO totals VALUES (?, ?, ?)", record.job, record.request, total.micros);
    return total;
  };
}

Result<void> add_up(Verified& sums, const UsageRecord& record) {
  if (sums.records++ == 0) {
    sums.site = record.site;
    sums.currency = record.currency;
    sums.start = record.start;
  }
  if (record.currency != sums.currency) {
    return fail(Reason::invalid, fmt::format("it is in {}, but those before it are in {}",
                                             in_quotes(record.currency), in_quotes(sums.currency)));
  }
  sums.start = std::min(sums.start, record.start);
  sums.end = std::max(sums.end, record.end);
  TenantTotal& tenant = sums.tenants[record.tenant];
  ++tenant.records;
  tenant.amount += record.amount;
  sums.amount += record.amount;
  if (std::max({sums.amount, -sums.amount, tenant.amount, -tenant.amount}) <= money_max) return {};
  return fail(Reason::too_large, "it takes the total over what a ledger can hold");
}

Fault bad_record(std::int64_t number, std::string_view line, Error error, const Verified& sums) {
  const auto claimed = peek_usage(line);
  if (!claimed) return {number, std::nullopt, std::move(error)};
  if (sums.records > 0 && claimed->site != sums.site) {
    error = {Reason::invalid,
             fmt::format("it names site {}, but those before it name {}", in_quotes(claimed->site),
                         in_quotes(sums.site)),
             "export and verify one site at a time, with --site"};
  }
  if (sums.records == 0 && claimed->tenant_seq > 1 && error.fix.empty())
    error.fix =
        "an export of one month verifies with that month's --statement, or with --head and "
        "--period";
  return {number, claimed->seq, std::move(error)};
}

}  // namespace

void describe(Json& json, TenantTotal& total) {
  json.field("records", total.records);
  json.field("amount", total.amount);
}

void describe(Json& json, Verified& verified) {
  bool valid = true;
  json.field("valid", valid);
  json.field("complete", verified.complete);
  json.field("records", verified.records);
  json.field("coverage", verified.coverage);
  json.field("site", verified.site);
  json.field("start", verified.start);
  json.field("end", verified.end);
  json.field("currency", verified.currency);
  json.field("amount", verified.amount);
  json.field("tenants", verified.tenants);
  json.field("last", verified.last);
  json.sparse("statement", verified.statement);
  json.sparse("head_at", verified.head_at);
}

void describe(Json& json, Fault& fault) {
  bool no = false;
  json.field("valid", no);
  json.field("complete", no);
  json.field("line", fault.line);
  json.field("seq", fault.seq);
  json.field("error", fault.error);
}

std::expected<Verified, Fault> verify_records(std::istream& file, const Lineage& site_keys,
                                              const Proof& proof) {
  const auto& statement = proof.statement;
  UsageVerifier verifier{site_keys, statement, totals_on_disk()};
  if (const auto held =
          proof.head ? verifier.hold_against(*proof.head, proof.months) : Result<void>{};
      !held)
    return std::unexpected(Fault{.error = held.error()});
  Verified sums;
  Reader reader{file};
  std::deque<std::future<Batch>> batches;
  while (!reader.is_done() || !batches.empty()) {
    while (!reader.is_done() && batches.size() <= std::thread::hardware_concurrency()) {
      batches.push_back(
          std::async(std::launch::async, opened_with, reader.next_batch(), verifier.key()));
    }
    for (auto& [number, line, opened] : batches.front().get()) {
      const auto record = verifier.add(line, std::move(*opened));
      const auto added = record ? add_up(sums, *record) : fail(record.error());
      if (!added) return std::unexpected(bad_record(number, line, added.error(), sums));
    }
    batches.pop_front();
  }
  if (reader.fault()) return std::unexpected(*reader.fault());
  if (auto whole = verifier.finish(); !whole) return std::unexpected(Fault{.error = whole.error()});
  if (statement)
    std::tie(sums.statement, sums.site, sums.currency) =
        std::tie(statement->number, statement->site, statement->currency);
  if (proof.head) std::tie(sums.head_at, sums.site) = std::tie(proof.head->at, proof.head->site);
  if (sums.records == 0 && !statement && !proof.head) {
    return std::unexpected(
        Fault{.error = {Reason::invalid, "it holds no records, so nothing was verified"}});
  }
  sums.coverage = verifier.coverage();
  sums.last = verifier.head();
  sums.complete = verifier.is_complete();
  return sums;
}

}  // namespace spillway::cli
