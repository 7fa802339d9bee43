// The -o and -O formats of squeue and sinfo.
#pragma once

#include <algorithm>
#include <functional>
#include <span>

#include "cli/slurm_commands/flags.hpp"
#include "core/base/text.hpp"

namespace spillway::cli::slurm_commands {

template <class Row>
struct Field {
  char letter;            // For -o; 0 for none.
  std::string_view name;  // For -O, in lower case.
  std::string_view heading;
  std::string (*text)(const Row&) = nullptr;
  std::string_view otherwise = "N/A";  // Without `text`, as Slurm has it where nothing is set.

  [[nodiscard]] std::string of(const Row& row) const {
    return text == nullptr ? std::string{otherwise} : text(row);
  }
};

struct Column {
  char letter = 0;
  std::string name;
  std::size_t width = 0;  // 0 for as wide as the text.
  bool right = false;
  bool fits_all = false;  // It grows to its widest cell.
  std::string suffix;
};

struct Layout {
  std::string prefix;
  std::vector<Column> columns;
};

Layout layout_by_letters(std::string_view format);  // "%.18i %j"

// From the options, else from the variable and the variable with a 2, else `usual`.
Layout layout_of(const Arguments& arguments, const std::string& variable_name,
                 std::string_view usual);

[[noreturn]] void refuse_column(const Column& column);

template <class Row>
const Field<Row>& field_of(const Column& column, std::span<const Field<Row>> fields) {
  const auto found = std::ranges::find_if(fields, [&](const Field<Row>& field) {
    return column.letter == 0 ? field.name == lower_case(column.name)
                              : field.letter == column.letter;
  });
  if (found == fields.end()) refuse_column(column);
  return *found;
}

// With each number padded, "job9" sorts before "job10".
std::string in_natural_order(std::string_view text);

// `order` is as --sort has it: "P,-t". `key` gives the text by which a row sorts in a field.
template <class Row, class Key>
void sort_rows(std::vector<Row>& rows, std::span<const Field<Row>> fields, std::string_view order,
               const Key& key) {
  for (std::size_t at = order.size(); at-- > 0;) {
    if (std::string_view{",+-#"}.contains(order[at])) continue;
    const Field<Row>& field = field_of<Row>({.letter = order[at]}, fields);
    const bool falls = at > 0 && order[at - 1] == '-';
    std::ranges::stable_sort(rows, [&](const Row& one, const Row& other) {
      return in_natural_order(key(field, falls ? other : one)) <
             in_natural_order(key(field, falls ? one : other));
    });
  }
}

// Calls `show` once, or for ever with the pause of --iterate. It returns the exit status.
int repeat_as_asked(const Arguments& arguments, const std::function<int()>& show);

void print_cells(Layout layout, std::span<const Words> lines);

template <class Row>
void print_rows(const Layout& layout, std::span<const Field<Row>> fields,
                const std::vector<Row>& rows, bool heading) {
  std::vector<Words> lines(rows.size() + 1);
  for (const Column& column : layout.columns) {
    const Field<Row>& field = field_of(column, fields);
    lines[0].emplace_back(field.heading);
    for (std::size_t at = 0; at < rows.size(); ++at) lines[at + 1].push_back(field.of(rows[at]));
  }
  print_cells(layout, std::span{lines}.subspan(heading ? 0 : 1));
}

// No column is wider, whatever a format asks for.
std::size_t width_in(std::string_view digits);

// Counts bytes, as printf does.
std::string padded(const std::string& text, std::size_t width, bool right);

}  // namespace spillway::cli::slurm_commands
