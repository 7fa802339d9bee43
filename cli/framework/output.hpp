// What commands print. Results go to standard output, and all else to standard error.
#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "core/base/json.hpp"

namespace spillway::cli {

inline constexpr const char* version_line = "spillway " SPILLWAY_VERSION "\n";

// These throw a `Failure` if standard output cannot be written.
void print(std::string_view bytes);
void flush();

// As it was typed, which may be the name of one of Slurm's commands.
std::string& program_name();

// One line on standard error, made printable.
void say(std::string_view text);

// The same for an error, which is a line of JSON once that has been asked for.
void complain(const Error& error);
void complain_in_json();

template <class T>
void print_json(const T& value) {
  print(to_json(value, Layout::indented) + "\n");
}

// Prints an array an item at a time. It stays open if the list breaks off, so no reader takes a
// part for the whole.
class JsonArray {
 public:
  template <class T>
  void add(const T& item) {
    print((std::exchange(started_, true) ? ",\n" : "[\n") + to_json(item));
  }
  void close() const { print(started_ ? "\n]\n" : "[]\n"); }

 private:
  bool started_ = false;
};

// Aligned columns for people. Cells are made printable.
class Table {
 public:
  // A heading that starts with '>' aligns its column to the right. Without headings, the table is a
  // list of labels and values.
  explicit Table(std::vector<std::string> headings = {});

  void add(std::vector<std::string> cells);
  [[nodiscard]] bool empty() const { return rows_.size() == (right_.empty() ? 0 : 1); }
  [[nodiscard]] std::string text() const;

 private:
  std::vector<bool> right_;
  std::vector<std::vector<std::string>> rows_;
};

// Spells out what could steer a terminal, in text that arrives in pieces. Line ends and tabs stay.
class TerminalFilter {
 public:
  std::string add(std::string_view piece);

 private:
  bool held_lead_ = false;  // The last piece ended in what may start a two-byte control character.
};

// "12.500000 USD"
std::string with_currency(Money amount, std::string_view currency);

}  // namespace spillway::cli
