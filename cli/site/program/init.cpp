// spillway site init
#include <fmt/format.h>
#include <sys/stat.h>

#include <algorithm>
#include <filesystem>
#include <set>

#include "adapters/files/environment.hpp"
#include "adapters/process/users.hpp"
#include "cli/framework/output.hpp"
#include "cli/site/program/commands.hpp"
#include "cli/site/program/config_file.hpp"
#include "core/base/text.hpp"
#include "daemon/process/settings.hpp"
#include "daemon/process/workspace_setup.hpp"

namespace spillway::cli {
namespace {

namespace fs = std::filesystem;

constexpr const char* own_ledger = "http://127.0.0.1:7420";
constexpr const char* trial_tenant = "trial";

// A JSON string is also a TOML string.
std::string toml_string(const std::string& text) { return to_json(text); }

std::string plain_name(std::string_view cluster) {
  std::string name = lower_case(cluster);
  std::ranges::replace_if(name, [](unsigned char each) { return !std::isalnum(each); }, '-');
  return name;
}

std::string partition_table(const Partition& partition, bool offered) {
  std::set<std::string> gpus;
  std::vector<std::string> shapes;
  for (const NodeShape& shape : partition.shapes) {
    for (const auto& [type, count] : shape.gpus) gpus.insert(toml_string(type) + " = \"1.00\"");
    if (shapes.size() < 3) shapes.push_back(printable(to_string(shape)));
  }
  const char* off = offered ? "" : "#";
  return fmt::format(
             "\n# {1}\n{0}[partitions.{2}]\n{0}cpu_hour = \"0.02\"\n{0}memory_gib_hour = "
             "\"0.002\"\n",
             off, fmt::join(shapes, ", "), toml_string(partition.name)) +
         (gpus.empty() ? "" : fmt::format("{}gpu_hour = {{ {} }}\n", off, fmt::join(gpus, ", ")));
}

// A quarter of the partition, but no less than a node.
std::string limits_table(const Partition& partition) {
  std::int64_t all = 0;
  std::int64_t node = 0;
  for (const NodeShape& shape : partition.shapes) {
    all += shape.count * shape.cpus;
    node = std::max(node, shape.cpus);
  }
  return fmt::format(
      "\n[limits]\nmax_jobs = 100\n# The offered partition has {}.\nmax_cpus = {}\nmax_walltime = "
      "\"1d\"\n",
      all, std::max(all / 4, node));
}

std::optional<UnixUser> trial_user(const Arguments& arguments) {
  std::string own = environment_variable("SUDO_USER");
  if (geteuid() != 0) own = must(find_user(geteuid())).name;
  const auto user =
      find_tenant_user(arguments.get("--trial-user", own), Config::Site{}.min_tenant_uid);
  if (arguments.has("--trial-user")) return must(user);
  return user ? std::optional{*user} : std::nullopt;
}

// A key that is there is kept, since a ledger may know it.
void make_key(const fs::path& path, const std::optional<UnixUser>& owner = {}) {
  if (fs::exists(path)) return;
  const SecretKey key = SecretKey::generate();
  must(write_new_file(path, key.pem(), 0600));
  must(write_new_file(path.string() + ".pub", key.public_key().pem(), 0644));
  if (owner && lchown(path.c_str(), owner->uid, owner->gid) != 0) {
    throw Failure{Reason::forbidden,
                  fmt::format("cannot give {} to {}: {}", path.string(), owner->name, errno_text()),
                  "run this as root"};
  }
}

void make_folder(const fs::path& path) {
  std::error_code problem;
  fs::create_directories(path, problem);
  if (problem)
    throw Failure{Reason::forbidden,
                  fmt::format("cannot make {}: {}", path.string(), problem.message()),
                  "run this as root, or make it first"};
}

void tell_next_steps(const Arguments& arguments, const fs::path& file, bool has_trial,
                     const Result<void>& workspace) {
  const std::string folder = file.parent_path();
  const std::string config = file == usual_config_path ? "" : " --config " + file.string();
  const bool own = !arguments.has("--ledger");
  print(fmt::format("Wrote {}. Its prices are placeholders, so read it. Next:\n\n", file.string()));
  if (!workspace) {
    print(fmt::format("  This machine {}. No job starts until you\n  {}\n\n",
                      workspace.error().cause, workspace.error().fix));
  }
  if (geteuid() == 0 && !find_user("spillway")) print("  sudo useradd --system spillway\n");
  if (config.empty()) {
    print(
        fmt::format("  sudo systemctl enable --now {}spillwayd\n", own ? "spillway-ledger " : ""));
  } else {
    if (own)
      print(
          fmt::format("  spillway-ledger --data ./market --listen 127.0.0.1:7420 --admin-key "
                      "{}/admin.key.pub &\n",
                      folder));
    print(fmt::format("  spillwayd{} &\n", config));
  }
  print(
      own ? fmt::format("  sudo spillway site enrol{}{}\n", has_trial ? " --credit 10" : "", config)
          : fmt::format("  Have the ledger's admin add {}/site.key.pub{}.\n", folder,
                        has_trial ? ", and trial.key.pub as the tenant 'trial'" : ""));
  print(has_trial ? fmt::format(
                        "  spillway submit --ledger {} --key {}/trial.key --wait --wrap hostname\n",
                        arguments.get("--ledger", own_ledger), folder)
                  : "  Add a [tenants.NAME] or [pool] table, and run 'spillway site reload'.\n");
}

}  // namespace

int init_site(const Arguments& arguments) {
  const Origin origin = must(Origin::of(config_path(arguments)));
  const fs::path file = origin.config_path;
  if (fs::exists(file))
    throw Failure{Reason::conflict, file.string() + " is already there",
                  "move it aside, or name another with --config"};
  const auto absolute = [&](const char* name, const char* otherwise) {
    const std::string given = arguments.get(name, otherwise);
    return given.empty() ? given : fs::absolute(given).lexically_normal().string();
  };
  const std::string token = absolute("--token-file", "");
  const auto launcher = must(Launcher::start({slurm_role(
      {.token_file = token, .conf = origin.slurm_conf, .conf_server = origin.slurm_conf_server})}));
  Loop loop;
  const auto scheduler = make_slurm_scheduler(loop, *launcher);
  const Cluster cluster =
      must(await<Cluster>(loop, [&](const auto& reply) { scheduler->survey(reply); }));
  if (cluster.partitions.empty())
    throw Failure{Reason::not_found, "Slurm has no partition with nodes", "add one first"};
  const Partition& offered =
      *std::ranges::max_element(cluster.partitions, {}, &Partition::is_default);
  const std::string name = arguments.has("--name")
                               ? arguments.get("--name")
                               : plain_name(must(examine_slurm(*launcher)).cluster);
  const auto trial = trial_user(arguments);

  std::string text = fmt::format(
      "# 'man spillwayd.toml' explains every key. After a change, run 'spillway site reload'.\n\n"
      "[site]\nname = {}\nkey = \"site.key\"\nstate_dir = {}\nworkspace_dir = {}\n"
      "# The market's jobs make way for your own users'. With \"first\" they only start after "
      "them.\n"
      "local_jobs = \"yield\"\n\n[ledger]\nurl = {}\n\n[slurm]\n",
      toml_string(name), toml_string(absolute("--state-dir", "/var/lib/spillway")),
      toml_string(absolute("--workspace", "")), toml_string(arguments.get("--ledger", own_ledger)));
  text += token.empty() ? "auth = \"munge\"\n"
                        : fmt::format("auth = \"jwt\"\ntoken_file = {}\n", toml_string(token));
  if (!origin.slurm_conf.empty())
    text += fmt::format("conf = {}\n", toml_string(origin.slurm_conf));
  if (!origin.slurm_conf_server.empty())
    text += fmt::format("conf_server = {}\n", toml_string(origin.slurm_conf_server));
  text += limits_table(offered);
  for (const Partition& partition : cluster.partitions)
    text += partition_table(partition, &partition == &offered);
  if (trial) {
    text += fmt::format(
        "\n# For a first job. Remove it before strangers come.\n[tenants.{}]\nkey = "
        "\"trial.key.pub\"\nuser = {}\nallow_own_jobs = true\n",
        trial_tenant, toml_string(trial->name));
  }
  const Config config = must(parse_config(text, file));
  must(check_state_dir(config));

  umask(022);
  const fs::path folder = file.parent_path();
  make_folder(folder);
  const auto workspace = set_up_workspace(config);
  if (!workspace && workspace.error().reason != Reason::forbidden) throw Failure{workspace.error()};
  if (workspace) remember_workspace(config, stand_in_mark(config));
  make_key(folder / "site.key");
  if (!arguments.has("--ledger")) make_key(folder / "admin.key");
  if (trial) make_key(folder / "trial.key", trial);
  must(write_new_file(file, text, 0644));
  tell_next_steps(arguments, file, trial.has_value(), workspace);
  return 0;
}

}  // namespace spillway::cli
