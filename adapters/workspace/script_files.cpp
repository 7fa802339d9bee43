#include "adapters/workspace/script_files.hpp"

#include <fcntl.h>
#include <fmt/core.h>
#include <sys/stat.h>

namespace spillway::workspace {
namespace {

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

}  // namespace

Result<void> write_script(const Folder& folder, const char* name, std::string_view script) {
  const Draft draft{folder};
  const Fd file{openat(folder.fd(), draft.name(), O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0700)};
  if (!file || !write_fully(file.get(), script) || fdatasync(file.get()) != 0) {
    return folder.failure("write", name);
  }
  struct stat status{};
  if (fstatat(folder.fd(), name, &status, AT_SYMLINK_NOFOLLOW) == 0) return {};
  return errno == ENOENT ? draft.rename_to(name) : folder.failure("read", name);
}

Result<void> replace_link(const Folder& folder, const char* name, const std::string& value) {
  const Draft draft{folder};
  if (symlinkat(value.c_str(), folder.fd(), draft.name()) != 0)
    return folder.failure("write", name);
  return draft.rename_to(name);
}

}  // namespace spillway::workspace
