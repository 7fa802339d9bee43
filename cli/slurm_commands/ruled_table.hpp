// The tables of sacct, sacctmgr and sshare: columns under a ruler, or cells between delimiters.
#pragma once

#include <span>

#include "cli/slurm_commands/flags.hpp"

namespace spillway::cli::slurm_commands {

struct Heading {
  std::string name;
  int width = 0;  // Below zero, it aligns to the left.
};

// "JobName%-20" has a name, and a width in place of the usual one.
std::string_view name_in(std::string_view field);
int width_in(std::string_view field, int usual);

// It reads the options parsable, parsable2, delimiter and noheader.
class RuledTable {
 public:
  RuledTable(std::vector<Heading> headings, const Arguments& arguments);

  void print_heading() const;
  void print_row(const Words& cells) const;

 private:
  std::vector<Heading> headings_;
  bool is_parsable_;
  bool has_heading_;
  std::string gap_;
  std::string end_;
};

}  // namespace spillway::cli::slurm_commands
