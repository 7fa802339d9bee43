// Reads a command line, SBATCH_* variables and a batch script as Slurm's sbatch does. No I/O: the
// caller reads the command line, fetches the script that it names, and then reads the job.
#pragma once

#include <map>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "core/job/labels.hpp"
#include "core/job/mail.hpp"
#include "core/job/spec.hpp"

namespace spillway::sbatch {

using Environment = std::map<std::string, std::string>;

struct Option;

// One use of an sbatch option.
struct Setting {
  const Option* option = nullptr;
  std::string value;
  std::string where;  // "job.sh:3", "SBATCH_TIMELIMIT" or "the command line"
  bool from_variable = false;
};

// A long option of the calling program, which may stand among sbatch's. It must be spelt out, so
// that it makes none of sbatch's abbreviations ambiguous.
struct OwnOption {
  std::string_view name;  // Without the dashes.
  bool takes_value = false;
};

using OwnValues = std::map<std::string, std::vector<std::string>>;  // A flag's value is empty.

struct CommandLine {
  std::vector<Setting> settings;
  OwnValues own;
  bool help = false;
  bool version = false;
  std::optional<std::string> wrap;  // The command that stands in for a script.
  std::string file;                 // Empty for standard input.
  std::vector<std::string> arguments;
  // Where the caller is, if that is at the site. Paths then mean what they do to sbatch.
  std::string site_folder;
};

// `words` follow the program's name.
Result<CommandLine> read_command_line(std::span<const std::string> words,
                                      std::span<const OwnOption> own = {});

struct Submission {
  JobSpec spec;                      // As typed: no default of a site is filled in.
  std::vector<std::string> notices;  // One line for each thing that has no effect or was changed.
  std::string begin;                 // For `parse_time`, since it may count from now.
  Labels labels;  // Its QOS also picks the priority class of that name, where a site has one.
  MailWish mail;
  bool forbids_requeue = false;
  bool parsable = false;
  bool wait = false;
  bool quiet = false;
  bool test_only = false;
  bool exports_all = true;  // It is the caller's to honour, and only at the site.
};

// `script` is not read if the command line has --wrap. An error's cause starts with its place.
Result<Submission> read_job(const CommandLine& line, std::string_view script,
                            const Environment& environment);

// An earlier job, with the command line's options in place of its own. Only --export reads the
// environment.
Result<Submission> change_job(Submission job, const CommandLine& line,
                              const Environment& environment);

}  // namespace spillway::sbatch
