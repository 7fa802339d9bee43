#include "daemon/process/workspace_setup.hpp"

#include <fmt/format.h>
#include <sys/stat.h>
#include <unistd.h>

#include <filesystem>

#include "adapters/files/files.hpp"
#include "adapters/process/users.hpp"
#include "adapters/workspace/mark.hpp"
#include "adapters/workspace/settings.hpp"
#include "core/base/text.hpp"
#include "core/crypto/crypto.hpp"

namespace spillway {
namespace {

namespace fs = std::filesystem;

// The note is an empty file with this name, which the stand-in's follows.
std::string note_name(const Config& config) {
  return fmt::format("{}{:.16}-", first_note_prefix,
                     sha256_hex(config.site.workspace_dir + '\n' + config.storage.home_dir));
}

std::optional<std::string> noted_stand_in(const Config& config) {
  const std::string note = note_name(config);
  std::error_code problem;
  for (fs::directory_iterator each{config.site.state_dir, problem};
       each != fs::directory_iterator{}; each.increment(problem)) {
    const std::string name = each->path().filename();
    if (name.starts_with(note)) return name.substr(note.size());
  }
  return std::nullopt;
}

std::vector<std::string> folders_of(const Config& config) {
  return WorkspaceSettings{.dir = config.site.workspace_dir, .home_dir = config.storage.home_dir}
      .folders();
}

}  // namespace

std::string stand_in_mark(const Config& config) {
  if (const auto noted = noted_stand_in(config)) return check_party_name(*noted) ? *noted : "";
  std::error_code ignored;
  for (const std::string& folder : folders_of(config)) {
    if (check_mark(folder) || eaccess(folder.c_str(), W_OK) == 0) continue;
    for (const auto& [name, tenant] : config.tenants) {
      if (fs::is_directory(fs::path{folder} / name, ignored)) return name;
    }
  }
  return {};
}

Result<void> set_up_workspace(const Config& config) {
  if (noted_stand_in(config)) return {};
  const std::string stand_in = stand_in_mark(config);
  for (const std::string& folder : folders_of(config)) {
    if (auto made = make_marked(folder); !made && !check_mark(folder, stand_in)) return made;
  }
  return {};
}

void remember_workspace(const Config& config, const std::string& stand_in) {
  if (noted_stand_in(config)) return;
  const fs::path state = config.site.state_dir;
  std::error_code ignored;
  fs::create_directories(state.parent_path(), ignored);
  mkdir(state.c_str(), 0700);
  std::ignore = write_new_file(state / (note_name(config) + stand_in), "", 0600);
}

}  // namespace spillway
