// Works out from Slurm's settings which of our jobs another job could end.
#include <algorithm>
#include <set>

#include "adapters/slurm/strings.hpp"
#include "adapters/slurm/worker/session.hpp"

namespace spillway::slurm {
namespace {

// A suspended job loses nothing, and its suspended time is free.
bool ends_jobs(std::uint16_t mode) {
  return (mode & (PREEMPT_MODE_CANCEL | PREEMPT_MODE_REQUEUE)) != 0;
}

bool is_grace(std::uint32_t seconds) { return seconds > 0 && seconds < NO_VAL; }

// Nodes come as pairs of first and last index, ended by -1.
bool share_nodes(const partition_info_t& one, const partition_info_t& other) {
  for (const std::int32_t* ours = one.node_inx; ours != nullptr && *ours >= 0; ours += 2) {
    for (const std::int32_t* theirs = other.node_inx; theirs != nullptr && *theirs >= 0;
         theirs += 2) {
      if (ours[0] <= theirs[1] && theirs[0] <= ours[1]) return true;
    }
  }
  return false;
}

std::uint16_t mode_of(const partition_info_t& info, const slurm_conf_t& conf) {
  return info.preempt_mode == NO_VAL16 ? conf.preempt_mode : info.preempt_mode;
}

void add_by_partition(Cluster& cluster, const slurm_conf_t& conf,
                      std::span<const partition_info_t> partitions) {
  for (const partition_info_t& info : partitions) {
    const auto own = std::ranges::find(cluster.partitions, text(info.name), &Partition::name);
    if (own == cluster.partitions.end()) continue;
    cluster.gives_grace |= is_grace(info.grace_time);
    own->preemptible =
        ends_jobs(mode_of(info, conf)) &&
        std::ranges::any_of(partitions, [&](const partition_info_t& other) {
          return other.priority_tier > info.priority_tier && share_nodes(info, other);
        });
  }
}

bool can_preempt(const slurmdb_qos_rec_t& one, const slurmdb_qos_rec_t& other) {
  if (one.id == other.id) return (one.preempt_mode & PREEMPT_MODE_WITHIN) != 0;
  return one.preempt_bitstr != nullptr && other.id < slurm_bit_size(one.preempt_bitstr) &&
         slurm_bit_test(one.preempt_bitstr, other.id) != 0;
}

// By id. Slurm takes the association's default, or else its only QOS, or else "normal".
std::set<std::string> default_qos_of_tenants(const Session& session, ListBody* associations,
                                             const std::string& normal) {
  std::set<std::string> ids;
  for (const auto* record : elements_of<slurmdb_assoc_rec_t>(associations)) {
    if (std::ranges::count(session.users(), text(record->user)) == 0) continue;
    const auto allowed = elements_of<char>(record->qos_list);
    if (record->def_qos_id != 0 && record->def_qos_id < NO_VAL) {
      ids.insert(std::to_string(record->def_qos_id));
    } else {
      ids.insert(allowed.size() == 1 ? allowed.front() : normal);
    }
  }
  return ids.empty() ? std::set{normal} : ids;
}

using Accounts = Owned<assoc_mgr_info_msg_t, slurm_free_assoc_mgr_info_msg>;

// All QOS, and the tenants' associations.
Result<Accounts> load_accounts(const Session& session) {
  std::vector<std::string> users = session.users();
  const OwnedList user_list{slurm_list_create(nullptr)};
  for (std::string& user : users) slurm_list_append(user_list.get(), user.data());
  assoc_mgr_info_request_msg_t request{};
  request.flags = ASSOC_MGR_INFO_FLAG_ASSOC | ASSOC_MGR_INFO_FLAG_QOS;
  request.user_list = user_list.get();
  assoc_mgr_info_msg_t* answer = nullptr;
  if (slurm_load_assoc_mgr_info(&request, &answer) != SLURM_SUCCESS || answer == nullptr) {
    return session.failure("list Slurm's QOS");
  }
  return Accounts{answer};
}

std::uint16_t mode_of(const slurmdb_qos_rec_t& qos, const slurm_conf_t& conf) {
  const auto own = static_cast<std::uint16_t>(qos.preempt_mode & ~PREEMPT_MODE_WITHIN);
  return own != 0 ? own : conf.preempt_mode;
}

bool clears_away(std::uint16_t mode) {
  return ends_jobs(mode) || (mode & PREEMPT_MODE_SUSPEND) != 0;
}

// Who preempts whom, by the names of their partitions or QOS.
using Pairs = std::set<std::pair<std::string, std::string>>;

Pairs pairs_by_partition(const slurm_conf_t& conf, std::span<const partition_info_t> partitions) {
  Pairs pairs;
  for (const partition_info_t& low : partitions) {
    for (const partition_info_t& high : partitions) {
      if (high.priority_tier > low.priority_tier && clears_away(mode_of(low, conf)))
        pairs.emplace(high.name, low.name);
    }
  }
  return pairs;
}

Pairs pairs_by_qos(const slurm_conf_t& conf, const Accounts& accounts) {
  Pairs pairs;
  const auto all = elements_of<slurmdb_qos_rec_t>(accounts->qos_list);
  for (const auto* low : all) {
    for (const auto* high : all) {
      const bool is_within = high == low && (conf.preempt_mode & PREEMPT_MODE_WITHIN) != 0;
      if ((is_within || can_preempt(*high, *low)) && clears_away(mode_of(*low, conf)))
        pairs.emplace(text(high->name), text(low->name));
    }
  }
  return pairs;
}

Result<void> add_by_qos(Cluster& cluster, const Session& session, const slurm_conf_t& conf) {
  const auto accounts = load_accounts(session);
  if (!accounts) return fail(accounts.error());
  const Accounts& answer = *accounts;
  const auto all = elements_of<slurmdb_qos_rec_t>(answer->qos_list);
  std::string normal;
  for (const auto* qos : all) {
    if (text(qos->name) == "normal") normal = std::to_string(qos->id);
  }
  const auto defaults = default_qos_of_tenants(session, answer->assoc_list, normal);
  for (const auto* qos : all) {
    const bool has_preemptor =
        (conf.preempt_mode & PREEMPT_MODE_WITHIN) != 0 ||
        std::ranges::any_of(all, [&](const auto* other) { return can_preempt(*other, *qos); });
    if (!has_preemptor || !ends_jobs(mode_of(*qos, conf))) continue;
    cluster.preemptible_qos.emplace_back(text(qos->name));
    cluster.gives_grace |= is_grace(qos->grace_time);
    if (defaults.contains(std::to_string(qos->id))) cluster.preemptible_qos.emplace_back();
  }
  return {};
}

}  // namespace

Result<Preempts> preemption_rule(const Session& session, const slurm_conf_t& conf,
                                 std::span<const partition_info_t> partitions) {
  const bool is_by_qos = text(conf.preempt_type).ends_with("qos");
  Pairs pairs;
  if (text(conf.preempt_type).ends_with("partition_prio"))
    pairs = pairs_by_partition(conf, partitions);
  if (is_by_qos) {
    const auto accounts = load_accounts(session);
    if (!accounts) return fail(accounts.error());
    pairs = pairs_by_qos(conf, *accounts);
  }
  return [known = std::move(pairs),
          field = is_by_qos ? &slurm_job_info_t::qos : &slurm_job_info_t::partition](
             const slurm_job_info_t& pending, const slurm_job_info_t& running) {
    return !known.empty() &&
           std::ranges::any_of(items_of(text(pending.*field)), [&](std::string_view high) {
             return known.contains({std::string{high}, std::string{text(running.*field)}});
           });
  };
}

Result<void> add_preemption(Cluster& cluster, const Session& session, const slurm_conf_t& conf,
                            std::span<const partition_info_t> partitions) {
  const std::string_view type = text(conf.preempt_type);
  if (type.ends_with("partition_prio")) add_by_partition(cluster, conf, partitions);
  return type.ends_with("qos") ? add_by_qos(cluster, session, conf) : Result<void>{};
}

}  // namespace spillway::slurm
