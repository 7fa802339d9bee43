// spillway usage export
#include "finance/export.hpp"

#include <fmt/format.h>

#include <fstream>

#include "adapters/files/files.hpp"
#include "cli/finance/commands.hpp"
#include "cli/finance/source.hpp"
#include "core/base/text.hpp"
#include "core/billing/signed_head.hpp"
#include "finance/csv.hpp"
#include "finance/focus.hpp"

namespace spillway::cli {
namespace {

using enum Parameter::Kind;

// It comes first, so that records which arrive meanwhile can be told from those that it covers.
SignedHead save_head(const Arguments& arguments, const RecordSource& source,
                     finance::Format format) {
  const Selection selection = source.selection();
  if (format != finance::Format::jws || selection.partition || selection.project ||
      selection.after > 0) {
    throw Failure{Reason::invalid, "a head proves all of a site's or a tenant's signed records",
                  "leave out --format, --partition, --project and --after"};
  }
  const std::string compact = source.signed_head(selection);
  SignedHead head = must(peek_head(compact));
  const std::string path = arguments.get("--head");
  std::ofstream file{path, std::ios::binary};
  if (!(file << compact << '\n').flush())
    throw Failure{Reason::unavailable, fmt::format("cannot write {}: {}", path, errno_text())};
  return head;
}

}  // namespace

int export_usage(const Arguments& arguments, const RecordSource& source) {
  if (lower_case(arguments.get("--format")) == "focus-metadata") {
    print(finance::focus_metadata());
    return 0;
  }
  const finance::Format format = must(
      finance::parse_format(arguments.get("--format", arguments.has("--excel") ? "csv" : "jws")));
  if (arguments.has("--excel") && format == finance::Format::jws)
    throw Failure{Reason::invalid, "--excel is for tables, and jws is none",
                  "use --format csv or focus"};
  // The header waits for the first answer, so that a refused export leaves an empty file.
  std::string header = fmt::format("{}{}", arguments.has("--excel") ? finance::byte_order_mark : "",
                                   finance::export_header(format));
  const Selection selection = source.selection();
  if (selection.after > 0) header.clear();
  const auto head =
      arguments.has("--head") ? std::optional{save_head(arguments, source, format)} : std::nullopt;
  std::int64_t past_head = 0;
  std::optional<std::int64_t> last;
  try {
    source.read_records(selection, [&](const std::string& compact, const UsageRecord& record) {
      if (head && (record.site != head->site || record.seq > head->last.seq)) {
        ++past_head;
        return;
      }
      const std::string text =
          must(finance::export_text(format, compact, record, arguments.has("--excel")));
      print(std::exchange(header, "") + text);
      last = record.seq;
    });
  } catch (const Failure&) {
    if (last)
      say(fmt::format("the export broke off; for one site, --after {} prints the rest", *last));
    throw;
  }
  if (format == finance::Format::focus) {
    source.read_payments(selection, [&](const Payment& payment, const std::string& market) {
      const std::string text = must(finance::focus_row(payment, market, arguments.has("--excel")));
      print(std::exchange(header, "") + text);
    });
  }
  print(header);
  if (past_head > 0) {
    say(fmt::format(
        "{} record(s) are left out, since the head that {} signed at {} does not cover them",
        past_head, head->site, to_rfc3339(head->at)));
  }
  if (!last) say("there are no usage records to export");
  return 0;
}

Command export_command() {
  return {
      .name = "export",
      .summary = "Print signed usage records, as evidence or for a spreadsheet",
      .parameters = with_filters(
          {{option, "--format", "jws (the default), csv, focus or focus-metadata", "FORMAT"},
           {option, "--head", "Also write the site's signed proof that none is missing", "FILE"},
           {option, "--after", "Go on after this record, with no header", "SEQ"},
           excel_flag()}),
      .example = "spillway usage export --site hilltop --period 2026-03 > march.jws",
      .run = from_ledger_or_journal<export_usage>};
}

}  // namespace spillway::cli
