// An export is its header, and then the text of each record. It depends on nothing but the records.
#pragma once

#include <string>

#include "core/billing/usage.hpp"

namespace spillway::finance {

enum class Format { jws, csv, focus };
constexpr auto names_of(Format) { return words("jws", "csv", "focus"); }

Result<Format> parse_format(std::string_view word);
std::string export_header(Format format);
Result<std::string> export_text(Format format, const std::string& compact,
                                const UsageRecord& record, bool for_excel = false);

}  // namespace spillway::finance
