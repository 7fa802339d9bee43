// Makes a job's folders and script, and names the attempt that may run it.
#include <fcntl.h>
#include <fmt/core.h>
#include <sys/stat.h>

#include <algorithm>
#include <cctype>
#include <optional>

#include "adapters/workspace/tenant.hpp"
#include "core/limits.hpp"

namespace spillway::workspace {
namespace {

Result<Folder> make_both(const Folder& home, const std::string& outer, const std::string& inner) {
  const auto folder = home.make(outer);
  if (!folder) return fail(folder.error());
  return folder->make(inner);
}

// A name under which a file is made, to be renamed when whole. A child that was killed in a hung
// call can still finish that call, so each has its own.
class Draft {
 public:
  explicit Draft(const Folder& folder) : folder_(folder) { remove(); }
  Draft(const Draft&) = delete;
  ~Draft() { remove(); }

  [[nodiscard]] const char* name() const { return name_.c_str(); }

  [[nodiscard]] Result<void> rename_to(const char* final_name) const {
    if (renameat(folder_.fd(), name(), folder_.fd(), final_name) == 0) return {};
    return folder_.failure("write", final_name);
  }

 private:
  void remove() const { unlinkat(folder_.fd(), name(), 0); }

  const Folder& folder_;
  std::string name_ = fmt::format("new.{}", getpid());
};

// It is written even when it is there already, as the test that the disk has room.
Result<void> write_script(const Folder& control, std::string_view script) {
  const Draft draft{control};
  const Fd file{openat(control.fd(), draft.name(), O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0700)};
  if (!file || !write_fully(file.get(), script) || fdatasync(file.get()) != 0) {
    return control.failure("write", "script");
  }
  struct stat status{};
  if (fstatat(control.fd(), "script", &status, AT_SYMLINK_NOFOLLOW) == 0) return {};
  return errno == ENOENT ? draft.rename_to("script") : control.failure("read", "script");
}

Result<void> set_owner(const Folder& control, const std::string& token) {
  const Draft draft{control};
  const std::string value = fmt::format("{} {}", format_version, token);
  if (symlinkat(value.c_str(), control.fd(), draft.name()) != 0) {
    return control.failure("write", "owner");
  }
  return draft.rename_to("owner");
}

// Slurm before 23.02 fails a job whose output's folder is missing.
Result<void> make_log_folders(const Folder& work, std::string_view path) {
  if (path.starts_with('/')) return {};
  path = path.substr(0, path.find_first_of("%\\"));
  std::optional<Folder> inner;
  for (std::size_t slash = 0; (slash = path.find('/')) != std::string_view::npos;) {
    const std::string name{path.substr(0, slash)};
    path.remove_prefix(slash + 1);
    if (!is_plain_name(name)) continue;
    auto next = (inner ? *inner : work).make(name);
    // What the tenant has put in the way is no outage: the run then fails to launch.
    if (!next)
      return next.error().reason == Reason::not_found ? Result<void>{} : fail(next.error());
    inner = std::move(*next);
  }
  return {};
}

bool is_token(std::string_view token) {
  return !token.empty() && token.size() <= limits::label_bytes &&
         std::ranges::all_of(token, [](unsigned char letter) { return std::isgraph(letter); });
}

}  // namespace

Result<Launch> prepare(const Folder& home, const UnixUser& user, const Preparation& preparation) {
  const JobSpec& spec = preparation.spec;
  // The wrapper relies on it, above all for the names of variables.
  if (const auto checked = check_spec(spec); !checked) return fail(checked.error());
  if (!is_token(preparation.token)) return fail(Reason::invalid, "the attempt has no valid token");

  const auto work = make_both(home, "jobs", preparation.folder.name);
  if (!work) return fail(work.error());
  const auto control = make_both(home, "control", preparation.folder.name);
  if (!control) return fail(control.error());

  auto done = write_script(*control, spec.script.data);
  if (done) done = make_log_folders(*work, spec.output);
  if (done) done = make_log_folders(*work, spec.error);
  if (done) done = set_owner(*control, preparation.token);
  if (!done) return fail(done.error());
  return launch_for(preparation, user, work->path(), control->path());
}

}  // namespace spillway::workspace
