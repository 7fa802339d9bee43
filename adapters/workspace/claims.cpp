// Reads the claims and notes that wrapper.sh leaves, and takes claims ahead of it.
#include <fcntl.h>
#include <fmt/core.h>
#include <sys/stat.h>

#include <algorithm>
#include <cerrno>
#include <map>
#include <set>

#include "adapters/workspace/tenant.hpp"
#include "core/base/input_limits.hpp"
#include "core/base/text.hpp"
#include "core/job/status.hpp"

namespace spillway::workspace {
namespace {

constexpr std::string_view fence_word = "fenced";
constexpr std::size_t restarts_bytes_max = 64 * limits::kib;

// A task's last restart count with a claim, and whether that run has a note.
using LastRun = std::pair<std::int64_t, bool>;

std::unexpected<Error> tampered() { return fail(Reason::not_found, "not as a run leaves it"); }

// The words of a link's value, after its version.
Result<std::vector<std::string>> words_in(const Folder& control, const std::string& name) {
  const auto value = control.read_link(name);
  if (!value) return fail(value.error());
  const auto parts = split_at(*value, ' ');
  if (parts.size() < 2 || parts[0] != format_version) return tampered();
  return std::vector<std::string>{parts.begin() + 1, parts.end()};
}

std::optional<std::int64_t> number_up_to(std::string_view text, std::int64_t most) {
  const auto number = parse_integer(text);
  return number && *number >= 0 && *number <= most ? number : std::nullopt;
}

// An NFS client must ask its server, since a stale answer would make a live run look dead.
Timestamp touched_at(const Folder& control, const std::string& name) {
  struct statx fresh{};
  if (statx(control.fd(), name.c_str(), AT_SYMLINK_NOFOLLOW | AT_STATX_FORCE_SYNC, STATX_MTIME,
            &fresh) != 0) {
    struct stat status{};
    fstatat(control.fd(), name.c_str(), &status, AT_SYMLINK_NOFOLLOW);
    fresh.stx_mtime.tv_sec = status.st_mtime;
  }
  return from_unix(std::clamp<std::int64_t>(fresh.stx_mtime.tv_sec, 0, UINT32_MAX));
}

std::map<TaskIndex, LastRun> last_runs(const std::vector<std::string>& names) {
  std::map<TaskIndex, LastRun> runs;
  for (const std::string& name : names) {
    const auto parts = split_at(name, '.');
    if (parts.size() != 3 || (parts[0] != "run" && parts[0] != "exit")) continue;
    const auto task = number_up_to(parts[1], limits::array_index);
    const auto restart = number_up_to(parts[2], UINT16_MAX);
    if (task && restart) runs[*task] = std::max(runs[*task], LastRun{*restart, parts[0] == "exit"});
  }
  return runs;
}

// Finds a task's last run at a cost that does not grow with the folder. Opening the folder has made
// an NFS client drop each "no such name" that it had cached.
class RunFinder {
 public:
  explicit RunFinder(const Folder& control) : control_(control) {}

  Result<std::optional<LastRun>> last_of(TaskIndex task) {
    const auto first = control_.read_link(fmt::format("run.{}.0", task));
    if (!first && first.error().reason != Reason::not_found) return fail(first.error());
    // The wrapper of version 0.1.0 neither dates its claims nor lists its restarts.
    if (first && !first->contains('@') && !first->ends_with(fence_word)) return from_listing(task);
    const auto listed = control_.read(fmt::format("restarts.{}", task), 0, restarts_bytes_max);
    if (!listed && listed.error().reason != Reason::not_found) return fail(listed.error());
    std::set<std::int64_t, std::greater<>> restarts{0};
    const std::string lines = listed.value_or("");
    for (const std::string_view line : split_at(lines, '\n'))
      restarts.insert(number_up_to(line, UINT16_MAX).value_or(0));
    for (const std::int64_t restart : restarts) {
      const auto has_note = has(fmt::format("exit.{}.{}", task, restart));
      if (!has_note) return fail(has_note.error());
      const auto has_run = *has_note ? has_note : has(fmt::format("run.{}.{}", task, restart));
      if (!has_run) return fail(has_run.error());
      if (*has_run) return LastRun{restart, *has_note};
    }
    return std::nullopt;
  }

 private:
  [[nodiscard]] Result<bool> has(const std::string& name) const {
    struct stat status{};
    if (fstatat(control_.fd(), name.c_str(), &status, AT_SYMLINK_NOFOLLOW) == 0) return true;
    return errno == ENOENT ? Result<bool>{false} : control_.failure("read", name);
  }

  Result<std::optional<LastRun>> from_listing(TaskIndex task) {
    if (!listed_) {
      const auto names = control_.names();
      if (!names) return fail(names.error());
      listed_ = last_runs(*names);
    }
    return (*listed_)[task];
  }

  const Folder& control_;
  std::optional<std::map<TaskIndex, LastRun>> listed_;
};

// Fills in what can be read, even where it then finds that the task's links were tampered with.
Result<void> read_claim(const Folder& control, TaskIndex task, LastRun last,
                        std::vector<Claim>& claims) {
  const auto [restart, has_note] = last;
  const auto run = words_in(control, fmt::format("run.{}.{}", task, restart));
  if (!run) return fail(run.error());
  if (restart == 0 && run->size() == 1 && run->front() == fence_word) {
    claims.push_back({.task = task, .fenced = true});
    return has_note ? tampered() : Result<void>{};
  }
  const auto id = run->size() == 3 ? number_up_to((*run)[1], UINT32_MAX) : std::nullopt;
  if (!id || run->front().size() > limits::label_bytes) return tampered();
  const auto made_at = number_up_to(split_at(run->back(), '@').back(), UINT32_MAX);
  claims.push_back(
      {.task = task,
       .token = run->front(),
       .slurm_job_id = static_cast<SlurmJobId>(*id),
       .restart = restart,
       .made_at = from_unix(made_at.value_or(0)),
       .alive_at =
           touched_at(control, fmt::format("{}.{}.{}", has_note ? "exit" : "run", task, restart))});

  if (has_note) {
    const auto note = words_in(control, fmt::format("exit.{}.{}", task, restart));
    if (!note) return fail(note.error());
    const auto status = number_up_to(note->front(), UINT8_MAX);
    const auto terminated = number_up_to(note->back(), 1);
    if (note->size() != 2 || !status || !terminated) return tampered();
    const bool by_signal =
        *status > signal_base && words_in(control, fmt::format("signal.{}.{}", task, restart));
    claims.back().note = ExitNote{*status, *terminated == 1, by_signal};
  }
  if (const auto peak = words_in(control, fmt::format("memory.{}.{}", task, restart)))
    claims.back().peak_memory_mib = number_up_to(peak->front(), INT32_MAX);
  if (restart == 0) return {};
  const auto first = words_in(control, fmt::format("run.{}.0", task));
  if (!first) return fail(first.error());
  return first->front() == run->front() ? Result<void>{} : tampered();
}

// As pull.bash has noted them.
ImageDigests pulled_images(const Folder& control) {
  ImageDigests digests;
  const auto folder = control.enter_path("images");
  if (!folder) return digests;
  for (const std::string& name : folder->names().value_or(std::vector<std::string>{})) {
    const auto words = words_in(*folder, name);
    if (words && words->size() == 2 && is_utf8(words->front()) && is_utf8(words->back()))
      digests.emplace(words->front(), words->back());
    if (std::ssize(digests) == limits::images) break;
  }
  return digests;
}

Result<Claims> inspect_folder(const Folder& control, const ClaimQuery& query) {
  // Creating a link is decided by the server, whatever an NFS client has cached.
  const std::string fence = fmt::format("{} {}", format_version, fence_word);
  for (const TaskIndex task : query.fence) {
    const std::string name = fmt::format("run.{}.0", task);
    if (symlinkat(fence.c_str(), control.fd(), name.c_str()) != 0 && errno != EEXIST) {
      return control.failure("write", name);
    }
  }

  RunFinder runs{control};

  Claims claims{.images = pulled_images(control)};
  std::optional<Error> outage;
  const auto judge = [&](const auto& result) {
    if (result) return;
    claims.intact = false;
    if (result.error().reason != Reason::not_found) outage = result.error();
  };
  judge(words_in(control, "owner"));
  for (const TaskIndex task : query.tasks) {
    const auto last = runs.last_of(task);
    judge(last);
    if (last && *last) judge(read_claim(control, task, **last, claims.claims));
  }
  if (outage) return fail(*outage);
  return claims;
}

}  // namespace

Result<Claims> inspect(const Folder& scratch, const ClaimQuery& query) {
  const auto control = control_folder(scratch, query.folder);
  auto claims = control ? inspect_folder(*control, query) : fail(control.error());
  if (!claims && claims.error().reason != Reason::unavailable) return Claims{.intact = false};
  return claims;
}

}  // namespace spillway::workspace
