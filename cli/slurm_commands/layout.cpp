#include "cli/slurm_commands/layout.hpp"

#include <fmt/core.h>

#include <thread>

#include "cli/framework/output.hpp"

namespace spillway::cli::slurm_commands {
namespace {

constexpr std::size_t usual_width = 20;  // With -O.
constexpr std::int64_t width_max = 10'000;

// Reads ".18" from the start of the text, and returns the rest.
std::string_view take_size(std::string_view text, Column& column) {
  column.right = text.starts_with('.');
  if (column.right || text.starts_with('-')) text.remove_prefix(1);
  column.fits_all = text.starts_with('#');
  if (column.fits_all) text.remove_prefix(1);
  const std::size_t end = std::min(text.find_first_not_of("0123456789"), text.size());
  column.width = width_in(text.substr(0, end));
  return text.substr(end);
}

Layout layout_by_names(std::string_view format) {
  Layout layout;
  for (const std::string_view item : split_at(format, ',')) {
    if (item.empty()) continue;
    const std::size_t colon = item.find(':');
    Column& column = layout.columns.emplace_back(
        Column{.name = std::string{item.substr(0, colon)}, .width = usual_width});
    if (colon != std::string_view::npos) column.suffix = take_size(item.substr(colon + 1), column);
  }
  return layout;
}

}  // namespace

std::size_t width_in(std::string_view digits) {
  return static_cast<std::size_t>(
      std::clamp<std::int64_t>(parse_integer(digits).value_or(0), 0, width_max));
}

std::string padded(const std::string& text, std::size_t width, bool right) {
  if (width == 0) return text;
  const std::string shown = shortened(text, width);
  const std::string padding(width - shown.size(), ' ');
  return right ? padding + shown : shown + padding;
}

Layout layout_by_letters(std::string_view format) {
  Layout layout;
  for (std::string* text = &layout.prefix; !format.empty();) {
    if (!format.starts_with('%') || format.starts_with("%%")) {
      *text += format.front();
      format.remove_prefix(format.starts_with('%') ? 2 : 1);
      continue;
    }
    Column& column = layout.columns.emplace_back();
    format = take_size(format.substr(1), column);
    column.letter = format.empty() ? '%' : format.front();
    format.remove_prefix(format.empty() ? 0 : 1);
    text = &column.suffix;
  }
  return layout;
}

Layout layout_of(const Arguments& arguments, const std::string& variable_name,
                 std::string_view usual) {
  if (arguments.has("format")) return layout_by_letters(arguments.get("format"));
  if (arguments.has("Format")) return layout_by_names(arguments.get("Format"));
  if (arguments.has("long") || arguments.has("summarize")) return layout_by_letters(usual);
  if (const std::string format = environment_variable(variable_name.c_str()); !format.empty())
    return layout_by_letters(format);
  const std::string format = environment_variable((variable_name + "2").c_str());
  return format.empty() ? layout_by_letters(usual) : layout_by_names(format);
}

void refuse_column(const Column& column) {
  throw Failure{Reason::invalid,
                "Invalid job format specification: " +
                    (column.letter == 0 ? column.name : std::string{column.letter}),
                "the market has no such field"};
}

std::string in_natural_order(std::string_view text) {
  std::string text_to_sort;
  while (!text.empty()) {
    const std::size_t digits = std::min(text.find_first_not_of("0123456789"), text.size());
    text_to_sort +=
        digits > 0 ? fmt::format("{:0>20}", text.substr(0, digits)) : std::string{text[0]};
    text.remove_prefix(std::max<std::size_t>(digits, 1));
  }
  return text_to_sort;
}

int repeat_as_asked(const Arguments& arguments, const std::function<int()>& show) {
  if (!arguments.has("iterate")) return show();
  const auto pause = parse_integer(arguments.get("iterate"));
  if (pause < 1 || pause > INT32_MAX)
    throw Failure{Reason::invalid, "--iterate takes a number of seconds", "give 1 or more"};
  while (show() == 0) {
    print("\n");
    flush();
    std::this_thread::sleep_for(std::chrono::seconds{*pause});
  }
  return 1;
}

void print_cells(Layout layout, std::span<const Words> lines) {
  for (std::size_t at = 0; at < layout.columns.size(); ++at) {
    Column& column = layout.columns[at];
    for (const Words& cells : lines) {
      if (column.fits_all) column.width = std::max(column.width, cells[at].size());
    }
  }
  for (const Words& cells : lines) {
    std::string line = layout.prefix;
    for (std::size_t at = 0; at < cells.size(); ++at) {
      const Column& column = layout.columns[at];
      line += padded(printable(cells[at]), column.width, column.right) + column.suffix;
    }
    print(line + "\n");
  }
}

}  // namespace spillway::cli::slurm_commands
