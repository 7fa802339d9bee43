#include "cli/slurm_commands/ruled_table.hpp"

#include <fmt/format.h>

#include "cli/framework/output.hpp"
#include "cli/slurm_commands/layout.hpp"

namespace spillway::cli::slurm_commands {
namespace {

std::size_t room_under(const Heading& heading) {
  return static_cast<std::size_t>(std::abs(heading.width));
}

}  // namespace

std::string_view name_in(std::string_view field) {
  return trimmed(field.substr(0, field.find('%')));
}

int width_in(std::string_view field, int usual) {
  const std::size_t mark = field.find('%');
  const std::string_view size = mark == std::string_view::npos ? "" : field.substr(mark + 1);
  const bool left = size.starts_with('-');
  const auto width = static_cast<int>(width_in(size.substr(left ? 1 : 0)));
  if (width == 0) return usual;
  return left ? -width : width;
}

RuledTable::RuledTable(std::vector<Heading> headings, const Arguments& arguments)
    : headings_(std::move(headings)),
      is_parsable_(arguments.has("parsable") || arguments.has("parsable2")),
      has_heading_(!arguments.has("noheader")),
      gap_(is_parsable_ ? arguments.get("delimiter", "|") : " "),
      end_(arguments.has("parsable2") ? "" : gap_) {}

void RuledTable::print_heading() const {
  if (!has_heading_) return;
  Words names;
  Words ruler;
  for (const Heading& each : headings_) {
    names.push_back(is_parsable_ ? each.name : each.name.substr(0, room_under(each)));
    ruler.emplace_back(room_under(each), '-');
  }
  print_row(names);
  if (!is_parsable_) print_row(ruler);
}

void RuledTable::print_row(const Words& cells) const {
  Words shown;
  for (const Heading& each : headings_) {
    std::string text = printable(cells.at(shown.size()));
    const std::size_t room = room_under(each);
    if (!is_parsable_ && text.size() > room) text = shortened(text, room - 1) + "+";
    shown.push_back(is_parsable_ ? text : padded(text, room, each.width > 0));
  }
  print(fmt::format("{}{}\n", fmt::join(shown, gap_), end_));
}

}  // namespace spillway::cli::slurm_commands
