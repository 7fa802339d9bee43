// spillway site tenant remove
#include <fcntl.h>
#include <fmt/format.h>
#include <sys/stat.h>

#include <filesystem>

#include "adapters/files/tree.hpp"
#include "adapters/process/users.hpp"
#include "adapters/workspace/mark.hpp"
#include "cli/framework/output.hpp"
#include "cli/framework/retry.hpp"
#include "cli/site/program/commands.hpp"
#include "cli/site/program/config_change.hpp"
#include "config/edit.hpp"
#include "core/base/text.hpp"
#include "daemon/admin/socket.hpp"
#include "daemon/process/settings.hpp"

namespace spillway::cli {
namespace {

// For what has been cancelled to end.
constexpr Seconds short_patience{5};
constexpr Seconds long_patience{120};

RemovalProgress await_removal(const Config& config, const AdminCommand& order) {
  const auto began = std::chrono::steady_clock::now();
  for (Pace pace;; pace.wait()) {
    const RemovalProgress progress = must(ask_daemon(config.site.state_dir, order)).removal.value();
    const bool drains = progress.open_jobs > 0 && order.value != cancel_its_jobs;
    if (progress.is_gone ||
        std::chrono::steady_clock::now() - began > (drains ? short_patience : long_patience))
      return progress;
  }
}

// As the folder's owner, whose links then lead nowhere that it could not go itself, and who has the
// right where root is squashed.
void erase_folder(const std::string& parent, const std::string& tenant,
                  const std::string& stand_in) {
  must(check_mark(parent, stand_in == tenant ? "" : stand_in));
  const Folder all = must(Folder::at(parent));
  struct stat status{};
  if (fstatat(all.fd(), tenant.c_str(), &status, AT_SYMLINK_NOFOLLOW) != 0) {
    if (errno == ENOENT) return;
    throw Failure{all.failure("open", tenant).error()};
  }
  if (!S_ISDIR(status.st_mode) || status.st_uid == 0) {
    throw Failure{Reason::conflict,
                  fmt::format("{}/{} is a link, a file or root's", parent, tenant),
                  "remove it by hand, and run this again"};
  }
  const auto remove_top = [&] {
    return unlinkat(all.fd(), tenant.c_str(), AT_REMOVEDIR) == 0 || errno == ENOENT;
  };
  const auto empty = [&]() -> Result<void> {
    fchmodat(all.fd(), tenant.c_str(), 0700, 0);
    const auto own = all.enter(tenant);
    const auto names = own ? own->names() : fail(own.error());
    if (!names) return fail(names.error());
    for (const std::string& name : *names) {
      if (!is_plain_name(name)) continue;  // "." and ".."
      if (auto removed = remove_tree(*own, name); !removed) return removed;
    }
    remove_top();
    return {};
  };
  Result<void> emptied;
  must(act_as({std::to_string(status.st_uid), status.st_uid, status.st_gid},
              [&] { emptied = empty(); }));
  must(emptied);
  if (!remove_top()) throw Failure{all.failure("remove", tenant).error()};
}

void erase_files(const Config& config, const std::string& tenant) {
  const WorkspaceSettings workspace = workspace_settings(config);
  for (const std::string& parent : workspace.folders())
    erase_folder(parent, tenant, workspace.stand_in_mark);
}

bool has_files(const Config& config, const std::string& tenant) {
  std::error_code ignored;
  return std::ranges::any_of(workspace_settings(config).folders(),
                             [&](const std::filesystem::path& parent) {
                               return std::filesystem::exists(parent / tenant, ignored);
                             });
}

void take_out_of_config(const Arguments& arguments, const Config& config,
                        const std::string& tenant) {
  const ConfigChange change{arguments};
  const std::string text = must(without_tenant(change.text(), change.path(), tenant));
  if (text != change.text()) std::ignore = change.apply(text, config.site.state_dir);
}

}  // namespace

int remove_tenant(const Arguments& arguments) {
  const std::string tenant = arguments.get("NAME");
  must(check_party_name(tenant));
  const Config config = must(load_config(config_path(arguments)));
  const bool erases = arguments.has("--erase");
  // Nobody could fetch what its jobs would still make.
  const AdminCommand order{Verb::remove_tenant, tenant,
                           erases || arguments.has("--cancel") ? cancel_its_jobs : ""};

  // One that was taken out of the config by hand may have left only its files.
  const auto first = ask_daemon(config.site.state_dir, order);
  const bool has_only_files = !first && first.error().reason == Reason::not_found && erases &&
                              !config.tenants.contains(tenant) && has_files(config, tenant);
  if (has_only_files) {
    erase_files(config, tenant);
    print(fmt::format("The files of the former tenant {} are deleted.\n", tenant));
    return 0;
  }
  must(first);

  const RemovalProgress progress = await_removal(config, order);
  if (!progress.is_gone && (order.value == cancel_its_jobs || progress.open_jobs == 0)) {
    throw Failure{Reason::unavailable,
                  fmt::format("tenant {} takes no new job, but {}", tenant,
                              progress.open_jobs > 0 ? "its cancelled jobs have not ended yet"
                                                     : "its last logs have not reached the market"),
                  "see 'spillway site status', and run this again"};
  }
  if (!progress.is_gone) {
    print(fmt::format(
        "Tenant {} takes no new job, and the daemon removes it when its {} job(s) in Slurm have "
        "ended.\n"
        "Run this again then, to take it out of the config too. With --cancel they end now.\n",
        tenant, progress.open_jobs));
    return 0;
  }
  take_out_of_config(arguments, config, tenant);
  if (!erases) {
    print(
        fmt::format("Tenant {} is removed. Its files stay, and its user goes to nobody else until "
                    "you run this with --erase.\n",
                    tenant));
    return 0;
  }
  erase_files(config, tenant);
  while (!must(ask_daemon(config.site.state_dir, {Verb::erase_tenant, tenant}))
              .removal.value()
              .is_erased) {
  }
  print(fmt::format(
      "Tenant {} is removed, and its files and scripts are deleted. Its signed records stay.\n",
      tenant));
  return 0;
}

}  // namespace spillway::cli
