#include "cli/site/program/config_change.hpp"

#include <fcntl.h>
#include <fmt/core.h>
#include <sys/file.h>
#include <sys/stat.h>

#include <filesystem>

#include "daemon/admin/socket.hpp"

namespace spillway::cli {
namespace {

namespace fs = std::filesystem;

// In one step, and with the old file's owner and mode. A link to the file stays a link.
void replace(const std::string& path, const std::string& text) {
  const std::string file = fs::canonical(path);
  const std::string draft = fmt::format("{}.{}", file, random_hex(4));
  must(write_new_file(draft, text, 0600));
  struct stat old{};
  if (stat(file.c_str(), &old) == 0 && chown(draft.c_str(), old.st_uid, old.st_gid) == 0 &&
      chmod(draft.c_str(), old.st_mode) == 0 && rename(draft.c_str(), file.c_str()) == 0)
    return;
  const std::string why = errno_text();
  unlink(draft.c_str());
  throw Failure{Reason::forbidden, fmt::format("cannot change {}: {}", file, why),
                "run this as root"};
}

}  // namespace

ConfigChange::ConfigChange(const Arguments& arguments)
    : path_(fs::absolute(config_path(arguments))),
      lock_(open(fs::path{path_}.parent_path().c_str(), O_RDONLY | O_DIRECTORY | O_CLOEXEC)) {
  flock(lock_.get(), LOCK_EX);
  text_ = must(read_file(path_, config_bytes_max));
}

bool ConfigChange::apply(const std::string& text, const std::string& state_dir) const {
  const auto status = ask_daemon(state_dir, {Verb::status});
  if (!status && status.error().reason == Reason::forbidden) throw Failure{status.error()};
  if (text != text_) replace(path_, text);
  if (!status) return false;
  const auto reloaded = ask_daemon(state_dir, {Verb::reload});
  if (reloaded) return true;
  replace(path_, text_);
  std::ignore = ask_daemon(state_dir, {Verb::reload});
  throw Failure{reloaded.error()};
}

}  // namespace spillway::cli
