// What a tenant asks to run, in sbatch's terms. An unset field is an option that was not given.
#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "core/job/resources.hpp"

namespace spillway {

// A job that is no array has the one task 0.
using TaskIndex = std::int64_t;

struct Array {
  std::string indexes;        // "0-9,20-40:5"
  std::int64_t throttle = 0;  // Tasks that may run at once; 0 for all.
  bool operator==(const Array&) const = default;
};
void describe(Json& json, Array& array);

// A warning before the time limit.
struct Signal {
  std::int64_t number = 0;
  std::int64_t seconds_before = 60;
  bool batch_only = false;
  bool operator==(const Signal&) const = default;
};
void describe(Json& json, Signal& signal);

// Whom a signal is for: as with scancel's --batch, with no option and with --full. The last is the
// steps, or the script of a job that has none.
enum class SignalReach { script, steps, all, steps_or_script };
constexpr auto names_of(SignalReach) { return words("script", "steps", "all", "steps_or_script"); }

enum class After { start, any_end, success, failure, own_tasks_success };
constexpr auto names_of(After) {
  return words("after", "afterany", "afterok", "afternotok", "aftercorr");
}

struct Dependency {
  After kind = After::any_end;
  std::string job;
  std::string request;  // That job's digest, which the market cannot give to another.
  std::optional<TaskIndex> task;
  std::int64_t minutes = 0;  // To pass after its start.

  bool operator==(const Dependency&) const = default;
};
void describe(Json& json, Dependency& dependency);

// "afterok:12_7" or "after:12+5"
std::string to_string(const Dependency& dependency);

// What must have happened before a job may start.
struct Conditions {
  std::vector<Dependency> dependencies;
  bool singleton = false;  // The tenant's earlier jobs of the same name have ended.
  bool any = false;        // One of the above is enough.
  std::optional<Timestamp> begin;
  bool held = false;  // Until the tenant releases it.

  bool operator==(const Conditions&) const = default;
};
void describe(Json& json, Conditions& conditions);

// Files that the site puts into the job's folder first.
struct Inputs {
  std::vector<std::string> pages;  // The SHA-256 of each page of the file list.
  std::int64_t files = 0;
  std::int64_t bytes = 0;

  bool operator==(const Inputs&) const = default;
};
void describe(Json& json, Inputs& inputs);

// What runs inside a job's image. The last two take the job's arguments, and it then has no script.
enum class Runs { script, command, entrypoint };
constexpr auto names_of(Runs) { return words("script", "command", "entrypoint"); }

// The whole job runs in it, once, on its first node. Only what is inside gets the job's variables.
struct Container {
  std::string image;  // As `full_image_name` spells it.
  Runs runs = Runs::script;
  // A whole path inside the container. If it is empty, a script starts in the job's working folder,
  // and anything else in the image's own.
  std::string workdir;
  bool operator==(const Container&) const = default;
};
void describe(Json& json, Container& container);

// An ended job of the same tenant and site, whose folder a job works in.
struct Rerun {
  std::string job;
  std::string request;  // Its digest.
  bool operator==(const Rerun&) const = default;
};
void describe(Json& json, Rerun& rerun);

// The earlier request for which a secret was sealed.
struct SealedFor {
  std::string request_id;
  std::string request;  // Its digest.
  bool operator==(const SealedFor&) const = default;
};
void describe(Json& json, SealedFor& earlier);

struct JobSpec {
  std::string name;
  std::string project;  // The tenant's own tag, repeated in each usage record.
  std::string partition;
  std::string priority_class;
  Bytes script;
  std::vector<std::string> arguments;
  std::map<std::string, std::string> environment;
  Resources resources;
  std::optional<Array> array;
  std::string output;  // Slurm's patterns, relative to `folder`. Empty for its default.
  std::string error;
  bool requeue = false;
  std::optional<Signal> signal;
  std::string input;
  std::string folder;                    // Where the script starts, within the job's folder.
  std::map<std::string, Bytes> secrets;  // Variables, sealed to the site's key.
  Conditions conditions;
  std::optional<Inputs> inputs;
  bool append = false;  // To a log that came with the inputs.
  std::optional<Container> container;
  std::vector<std::string> images;  // Those that the script starts itself, as a manifest's does.
  bool workflow = false;            // It is a workflow's head, and posts jobs of its own.
  // For a head's child: the absolute path that it starts in, and that its streams are relative to.
  std::string site_folder;
  bool market_ids = false;        // The job sees the market's ids in place of Slurm's.
  std::optional<Money> max_cost;  // Of all tasks together. One starts only if its worst case fits.
  std::optional<std::int64_t> runs;  // Of each task, if the ceiling pays for more than one.
  std::optional<Rerun> rerun_of;
  std::string whole_array;  // The indexes of the array from which these tasks run again.
  std::map<std::string, SealedFor> sealed_for;  // Of the secrets that a rerun takes over.
  bool operator==(const JobSpec&) const = default;
};
void describe(Json& json, JobSpec& spec);

// Whether the spec is well formed and within our limits, whatever the site.
Result<void> check_spec(const JobSpec& spec);

// Where the script's own file lies, if it has one at the site: a variable of the job's.
inline constexpr const char* script_path_variable = "SPILLWAY_SCRIPT_PATH";

// Whether a market's id for a job can be part of a folder's name.
bool is_plain_job_id(std::string_view id);
inline constexpr std::size_t job_id_bytes_max = 64;

// Whether a relative path stays below the folder that it starts in, links aside.
bool stays_inside(std::string_view path);

// Expands "0-9,20-40:5" into sorted, distinct indexes, and folds such a list back.
Result<std::vector<TaskIndex>> parse_indexes(std::string_view text);
std::string format_indexes(const std::vector<TaskIndex>& sorted);

// The tasks of a spec that has passed `check_spec`.
std::vector<TaskIndex> tasks_of(const JobSpec& spec);

}  // namespace spillway
