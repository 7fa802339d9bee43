#include "cli/framework/output.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cerrno>
#include <csignal>
#include <cstdio>

#include "adapters/files/files.hpp"
#include "cli/framework/command.hpp"
#include "core/base/text.hpp"

namespace spillway::cli {
namespace {

bool& complains_in_json() {
  static bool is_asked_for = false;
  return is_asked_for;
}

void write_error_line(const std::string& line) {
  std::fflush(stdout);  // Keeps the order where both go to one place; `flush` reports a failure.
  std::fputs((line + "\n").c_str(), stderr);
}

[[noreturn]] void cannot_print() {
  if (errno == EPIPE) {  // A reader such as `head` has seen enough: end as other programs do.
    std::signal(SIGPIPE, SIG_DFL);
    std::raise(SIGPIPE);
  }
  throw Failure{Reason::unavailable, "cannot write to standard output: " + errno_text(),
                "the output is incomplete, so check where it goes"};
}

// fmt pads by display width, but has no public way to measure it.
std::size_t width_of(const std::string& text) {
  return 2 * text.size() - fmt::formatted_size("{:<{}}", text, text.size());
}

}  // namespace

void print(std::string_view bytes) {
  if (std::fwrite(bytes.data(), 1, bytes.size(), stdout) != bytes.size()) cannot_print();
}

void flush() {
  if (std::fflush(stdout) != 0 || std::ferror(stdout) != 0) cannot_print();
}

std::string& program_name() {
  static std::string name = "spillway";
  return name;
}

void say(std::string_view text) {
  write_error_line(fmt::format("{}: {}", printable(program_name()), printable(text)));
}

void complain(const Error& error) {
  if (!complains_in_json()) return say(to_string(error));
  write_error_line(to_json(Error{error.reason, printable(error.cause), printable(error.fix)}));
}

void complain_in_json() { complains_in_json() = true; }

Table::Table(std::vector<std::string> headings) {
  for (std::string& heading : headings) {
    right_.push_back(heading.starts_with('>'));
    if (right_.back()) heading.erase(0, 1);
  }
  if (!headings.empty()) rows_.push_back(std::move(headings));
}

void Table::add(std::vector<std::string> cells) {
  for (std::string& cell : cells) cell = printable(cell);
  rows_.push_back(std::move(cells));
}

std::string Table::text() const {
  std::vector<std::size_t> widths;
  for (const auto& row : rows_) {
    widths.resize(std::max(widths.size(), row.size()));
    for (std::size_t at = 0; at < row.size(); ++at)
      widths[at] = std::max(widths[at], width_of(row[at]));
  }
  std::string text;
  for (const auto& row : rows_) {
    for (std::size_t at = 0; at < row.size(); ++at) {
      const std::string padding(widths[at] - width_of(row[at]), ' ');
      text += (at < right_.size() && right_[at] ? padding + row[at] : row[at] + padding) + "  ";
    }
    text.erase(text.find_last_not_of(' ') + 1);
    text += '\n';
  }
  return text;
}

std::string TerminalFilter::add(std::string_view piece) {
  std::string text = (held_lead_ ? "\xc2" : "") + std::string{piece};
  held_lead_ = text.ends_with('\xc2');
  if (held_lead_) text.pop_back();
  std::string shown;
  for (std::string_view rest = text; !rest.empty();) {
    const std::size_t end = std::min(rest.find_first_of("\n\r\t"), rest.size());
    shown += printable(rest.substr(0, end));
    shown += rest.substr(end, 1);
    rest.remove_prefix(std::min(end + 1, rest.size()));
  }
  return shown;
}

std::string with_currency(Money amount, std::string_view currency) {
  return fmt::format("{} {}", to_string(amount), printable(currency));
}

}  // namespace spillway::cli
