#include "finance/export.hpp"

#include "core/base/text.hpp"
#include "finance/csv.hpp"
#include "finance/focus.hpp"

namespace spillway::finance {

Result<Format> parse_format(std::string_view word) {
  if (const auto format = from_name<Format>(lower_case(word))) return *format;
  return fail(Reason::invalid, "--format cannot be " + in_quotes(word),
              "use jws or csv, or focus for FinOps tools");
}

std::string export_header(Format format) {
  if (format == Format::focus) return focus_header();
  return format == Format::csv ? csv_header() : "";
}

Result<std::string> export_text(Format format, const std::string& compact,
                                const UsageRecord& record, bool for_excel) {
  if (format == Format::focus) return focus_rows(record, for_excel);
  return format == Format::csv ? csv_row(record) : printable(compact) + "\n";
}

}  // namespace spillway::finance
