#include "adapters/workspace/mark.hpp"

#include <fcntl.h>
#include <fmt/format.h>
#include <sys/stat.h>
#include <unistd.h>

#include <filesystem>

#include "adapters/containers/launcher.hpp"
#include "adapters/files/files.hpp"
#include "adapters/files/mounts.hpp"

namespace spillway {
namespace {

namespace fs = std::filesystem;

// Tenants make their own folders where root cannot. One that has any is left as it is.
std::string how_to_mark(const std::string& folder, bool is_in_use) {
  const Mount mount = mount_of(folder).value_or(Mount{});
  const std::size_t colon = mount.source.find(":/");
  const bool is_nfs = mount.type.starts_with("nfs") && colon != std::string::npos;
  const fs::path path =
      fs::path{is_nfs ? mount.source.substr(colon + 1) + mount.rest : folder}.lexically_normal();
  const std::string mark = bash_word((path / workspace_mark).string());
  return fmt::format("run this as root{}: {}",
                     is_nfs ? " on the file server " + mount.source.substr(0, colon) : "",
                     is_in_use
                         ? "mkdir " + mark
                         : fmt::format("install -d -m 1777 {} {}", bash_word(path.string()), mark));
}

bool is_in_use(const std::string& folder) {
  std::error_code problem;
  const bool is_empty = fs::is_empty(folder, problem);
  return problem ? problem == std::errc::permission_denied : !is_empty;
}

Result<void> check_mounted(const std::string& folder, const std::string& mounts_wanted) {
  const auto wanted = mount_of(folder, mounts_wanted);
  const auto present = mount_of(folder);
  if (!wanted || !present || wanted->rest.size() >= present->rest.size()) return {};
  return fail(Reason::unavailable,
              fmt::format("{} lies on {}, which is not mounted", folder, wanted->point),
              "mount it");
}

}  // namespace

Result<void> check_mark(const std::string& folder, const std::string& stand_in) {
  if (!stand_in.empty() &&
      faccessat(AT_FDCWD, (fs::path{folder} / stand_in).c_str(), F_OK, AT_EACCESS) == 0)
    return {};
  // Whoever may not look has no proof against it, and fails at its next step.
  const std::string mark = fs::path{folder} / workspace_mark;
  if (faccessat(AT_FDCWD, mark.c_str(), F_OK, AT_EACCESS) == 0 || errno == EACCES) return {};
  const std::string cause = fmt::format("cannot find the mark {}: {}", mark, errno_text());
  if (auto mounted = check_mounted(folder, "/etc/fstab"); !mounted) return mounted;
  return fail(Reason::unavailable, cause,
              "check that its file system is mounted; only if it is, " +
                  how_to_mark(folder, is_in_use(folder)));
}

Result<void> make_marked(const std::string& folder, const std::string& mounts_wanted) {
  if (check_mark(folder)) return {};
  if (auto mounted = check_mounted(folder, mounts_wanted); !mounted) return mounted;
  const bool was_in_use = is_in_use(folder);
  std::error_code problem;
  const mode_t mask = umask(022);
  fs::create_directories(fs::path{folder} / workspace_mark, problem);
  umask(mask);
  struct stat status{};
  const bool is_squashed = !problem &&
                           stat((fs::path{folder} / workspace_mark).c_str(), &status) == 0 &&
                           status.st_uid != geteuid();
  if (is_squashed && !was_in_use)
    fs::permissions(folder, fs::perms::all | fs::perms::sticky_bit, problem);
  if (!problem) return {};
  return fail(Reason::forbidden, fmt::format("cannot set up {}: {}", folder, problem.message()),
              how_to_mark(folder, was_in_use));
}

}  // namespace spillway
