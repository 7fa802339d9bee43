// Reads the settings and associations that bear on letting strangers in.
#include <algorithm>
#include <filesystem>
#include <span>

#include "adapters/files/environment.hpp"
#include "adapters/files/files.hpp"
#include "adapters/slurm/worker/session.hpp"
#include "core/base/input_limits.hpp"
#include "core/base/text.hpp"

namespace spillway::slurm {
namespace {

bool sets_limits(const slurmdb_assoc_rec_t& record) {
  const auto is_set = [](std::uint32_t most) { return most < NO_VAL; };
  return is_set(record.grp_jobs) || is_set(record.grp_submit_jobs) || is_set(record.max_jobs) ||
         is_set(record.max_submit_jobs) || !text(record.grp_tres).empty();
}

// The controller's own copy, which is what it enforces.
Result<void> add_associations(Examination& found, const Session& session) {
  assoc_mgr_info_request_msg_t request{};
  request.flags = ASSOC_MGR_INFO_FLAG_ASSOC | ASSOC_MGR_INFO_FLAG_QOS;
  assoc_mgr_info_msg_t* answer = nullptr;
  if (slurm_load_assoc_mgr_info(&request, &answer) != SLURM_SUCCESS || answer == nullptr) {
    return session.failure("list Slurm's associations");
  }
  const Owned<assoc_mgr_info_msg_t, slurm_free_assoc_mgr_info_msg> owned{answer};
  std::map<std::string, std::string> qos_by_id;
  for (const auto* qos : elements_of<slurmdb_qos_rec_t>(answer->qos_list)) {
    qos_by_id[std::to_string(qos->id)] = found.qos.emplace_back(text(qos->name));
  }
  const auto records = elements_of<slurmdb_assoc_rec_t>(answer->assoc_list);
  std::map<std::string_view, bool> limited_accounts;
  for (const auto* record : records) {
    if (text(record->user).empty()) limited_accounts[text(record->acct)] = sets_limits(*record);
  }
  for (const auto* record : records) {
    if (std::ranges::count(session.users(), text(record->user)) == 0) continue;
    Association& own = found.associations[record->user].emplace_back(
        std::string{text(record->acct)}, record->is_def == 1,
        sets_limits(*record) || limited_accounts[text(record->acct)]);
    for (const char* id : elements_of<char>(record->qos_list)) own.qos.push_back(qos_by_id[id]);
  }
  return {};
}

Result<void> add_reservations(Examination& found, const Session& session) {
  const auto all = session.load_reservations();
  if (!all) return fail(all.error());
  for (const reserve_info_t& each : std::span{(*all)->reservation_array, (*all)->record_count}) {
    found.reservations.emplace_back(text(each.name));
  }
  return {};
}

// SPANK's plugins are listed in a file beside slurm.conf, of which the controller knows only the
// name.
std::vector<std::string> sbatch_hooks(const slurm_conf_t& conf) {
  namespace fs = std::filesystem;
  std::vector<std::string> hooks;
  if (!text(conf.cli_filter_plugins).empty())
    hooks.push_back(std::string{"CliFilterPlugins="} + conf.cli_filter_plugins);
  const std::string own_conf = environment_variable("SLURM_CONF");
  const fs::path stack =
      fs::path{own_conf.empty() ? text(conf.slurm_conf) : own_conf}.parent_path() /
      (text(conf.plugstack).empty() ? "plugstack.conf" : conf.plugstack);
  std::error_code ignored;
  // Debian's file only includes a folder, which is empty at first.
  const fs::path folder = stack.string() + ".d";
  const std::string content = read_file(stack, limits::mib).value_or("");
  const bool lists_plugins =
      std::ranges::any_of(split_at(content, '\n'), [&](std::string_view line) {
        line = trimmed(line);
        return line.starts_with("required") || line.starts_with("optional") ||
               (line.starts_with("include") && !fs::is_empty(folder, ignored));
      });
  if (lists_plugins) hooks.push_back("the SPANK plugins of " + stack.string());
  return hooks;
}

}  // namespace

Result<Examination> examine(Session& session) {
  const auto loaded = session.load_conf();
  if (!loaded) return fail(loaded.error());
  const slurm_conf_t& conf = **loaded;
  Examination found{
      .library_version = built_for(),
      .cluster = std::string{text(conf.cluster_name)},
      .token_expiry = session.token_expiry(),
      .purge_age = Seconds{conf.min_job_age},
      .has_accounting = has_accounting(conf),
      .enforces_accounts = (conf.accounting_storage_enforce & enforces_accounts) != 0,
      .enforces_limits = (conf.accounting_storage_enforce & enforces_limits) != 0,
      .hides_jobs = (conf.private_data & PRIVATE_DATA_JOBS) != 0,
      .preempts = !text(conf.preempt_type).empty() && !text(conf.preempt_type).ends_with("none"),
      .hidden_prolog_seconds = hidden_prolog_seconds(conf),
      .sbatch_hooks = sbatch_hooks(conf),
      .process_tracking = std::string{text(conf.proctrack_type)},
      .task_plugins = std::string{text(conf.task_plugin)},
      .use_gathering = std::string{text(conf.job_acct_gather_type)},
      .tracked_resources = std::string{text(conf.accounting_storage_tres)}};
  for (const auto* pair : elements_of<KeyPair>(static_cast<ListBody*>(conf.cgroup_conf))) {
    found.cgroup[std::string{text(pair->name)}] = lower_case(text(pair->value));
  }
  if (auto added = add_reservations(found, session); !added) return fail(added.error());
  if (auto added = found.has_accounting ? add_associations(found, session) : Result<void>{}; !added)
    return fail(added.error());
  return found;
}

}  // namespace spillway::slurm
