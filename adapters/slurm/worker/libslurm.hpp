// libslurm, with all that differs between its releases from 22.05 to 26.05.
#pragma once

#include <slurm/slurm.h>
#include <slurm/slurm_errno.h>
#include <slurm/slurm_version.h>
#include <slurm/slurmdb.h>

#include <cstdint>
#include <cstdlib>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#define SPILLWAY_SLURM_SINCE(year, month) \
  (SLURM_VERSION_NUMBER >= SLURM_VERSION_NUM(year, month, 0))

static_assert(SPILLWAY_SLURM_SINCE(22, 5), "Spillway needs Slurm 22.05 or later");

// Exported by libslurm, but in no installed header.
extern "C" void slurm_free_stats_response_msg(stats_info_response_msg_t* statistics);
extern "C" void slurm_free_will_run_response_msg(will_run_response_msg_t* response);
extern "C" int slurm_bit_test(bitstr_t* bits, std::int64_t bit);
extern "C" std::int64_t slurm_bit_size(bitstr_t* bits);
extern "C" void slurm_xfree(void** pointer);
extern "C" const char* slurm_job_reason_string(int reason);
extern "C" const char* slurm_job_state_reason_string(int reason);

namespace spillway::slurm {

// Slurm hands these out, but no installed header of 22.05 declares them.
struct KeyPair {
  char* name;
  char* value;
};
inline constexpr unsigned enforces_accounts = 1U << 0U;
inline constexpr unsigned enforces_limits = 1U << 1U;

inline const char* reason_word(std::uint32_t reason) {
#if SPILLWAY_SLURM_SINCE(24, 5)
  return slurm_job_state_reason_string(static_cast<int>(reason));
#else
  return slurm_job_reason_string(static_cast<int>(reason));
#endif
}

inline constexpr std::string_view gpu_tres = SPILLWAY_SLURM_SINCE(23, 11) ? "gres/gpu" : "gres:gpu";
inline constexpr std::string_view gpu_bind_name = SPILLWAY_SLURM_SINCE(23, 11) ? "gres/gpu" : "gpu";

inline constexpr bool knows_external_launchers = SPILLWAY_SLURM_SINCE(23, 11);
inline constexpr bool counts_nodes_from_tasks = SPILLWAY_SLURM_SINCE(23, 11);
inline constexpr bool passes_tres_per_task = SPILLWAY_SLURM_SINCE(24, 11);

#if SPILLWAY_SLURM_SINCE(26, 5)
inline constexpr int queue_is_full = ESLURM_MAX_JOB_COUNT;
inline constexpr auto free_conf = slurm_free_conf;
#else
inline constexpr int queue_is_full = ESLURM_ERROR_ON_DESC_TO_RECORD_COPY;
inline constexpr auto free_conf = slurm_free_ctl_conf;
#endif

#if SPILLWAY_SLURM_SINCE(25, 11)
inline constexpr unsigned by_socket = SELECT_SOCKET;
inline constexpr unsigned by_memory = SELECT_MEMORY;
inline constexpr unsigned one_task_per_core = SELECT_ONE_TASK_PER_CORE;
#else
inline constexpr unsigned by_socket = CR_SOCKET;
inline constexpr unsigned by_memory = CR_MEMORY;
inline constexpr unsigned one_task_per_core = CR_ONE_TASK_PER_CORE;
#endif

// In 24.11 a fresh description says "no" to this, which would overrule the site's OOMKillStep.
template <class Description>
void leave_oom_kills_to_the_site(Description& job) {
  if constexpr (requires { job.oom_kill_step; }) job.oom_kill_step = NO_VAL16;
}

// Of a submit's reply or of a controller's job record.
template <class Record>
std::uint32_t job_id_of(const Record& record) {
  if constexpr (requires { record.step_id.job_id; }) {
    return record.step_id.job_id;
  } else {
    return record.job_id;
  }
}

// Accounting has it from 24.11 on.
template <class Record>
std::optional<std::int64_t> restart_count_of(const Record& record) {
  if constexpr (requires { record.restart_cnt; }) {
    return record.restart_cnt;
  } else {
    return std::nullopt;
  }
}

// Whether slurmd runs a prolog, and whether the controller does. Newer releases take several.
template <class Conf>
std::pair<bool, bool> prologs_of(const Conf& conf) {
  if constexpr (requires { conf.prolog_cnt; }) {
    return {conf.prolog_cnt > 0, conf.prolog_slurmctld_cnt > 0};
  } else {
    return {conf.prolog != nullptr, conf.prolog_slurmctld != nullptr};
  }
}

// Where only a job's node knows that it is still running a prolog: how long Slurm allows for that.
inline std::int64_t hidden_prolog_seconds(const slurm_conf_t& conf) {
  const bool is_shown =
      (conf.prolog_flags & PROLOG_FLAG_ALLOC) != 0 && (conf.prolog_flags & PROLOG_FLAG_NOHOLD) == 0;
  return prologs_of(conf).first && !is_shown ? conf.batch_start_timeout : 0;
}

// The CPUs and the MiB that jobs hold on a node.
inline std::pair<std::int64_t, std::int64_t> allocated_on(const node_info_t& node) {
#if SPILLWAY_SLURM_SINCE(25, 5)
  return {node.alloc_cpus, static_cast<std::int64_t>(node.alloc_memory)};
#else
  std::uint16_t cpus = 0;
  std::uint64_t mib = 0;
  slurm_get_select_nodeinfo(node.select_nodeinfo, SELECT_NODEDATA_SUBCNT, NODE_STATE_ALLOCATED,
                            &cpus);
  slurm_get_select_nodeinfo(node.select_nodeinfo, SELECT_NODEDATA_MEM_ALLOC, NODE_STATE_ALLOCATED,
                            &mib);
  return {cpus, static_cast<std::int64_t>(mib)};
#endif
}

inline slurm_step_id_t step_id(std::uint32_t job, std::uint32_t step) {
  slurm_step_id_t id{};
  id.job_id = job;
  id.step_het_comp = NO_VAL;
  id.step_id = step;
  return id;
}

inline int load_steps(std::uint32_t job, job_step_info_response_msg_t** steps) {
#if SPILLWAY_SLURM_SINCE(25, 11)
  slurm_step_id_t all = step_id(job, NO_VAL);
  return slurm_get_job_steps(&all, steps, SHOW_ALL);
#else
  return slurm_get_job_steps(0, job, NO_VAL, steps, SHOW_ALL);
#endif
}

// Slurm's own function forgets these fields before 23.11, and each of our jobs has the first.
inline void free_jobs(job_info_msg_t* jobs) {
  for (slurm_job_info_t& job : std::span{jobs->job_array, jobs->record_count}) {
    for (char** field : {&job.admin_comment, &job.cluster_features, &job.cronspec, &job.prefer,
                         &job.system_comment}) {
      void* text = std::exchange(*field, nullptr);
      slurm_xfree(&text);
    }
  }
  slurm_free_job_info_msg(jobs);
}

template <auto Free>
struct FreeWith {
  void operator()(auto* pointer) const { Free(pointer); }
};

// What libslurm allocated, with the function that frees it.
template <class T, auto Free>
using Owned = std::unique_ptr<T, FreeWith<Free>>;

using ListBody = std::remove_pointer_t<decltype(slurm_list_create(nullptr))>;
using OwnedList = Owned<ListBody, slurm_list_destroy>;

template <class T>
std::vector<const T*> elements_of(ListBody* list) {
  std::vector<const T*> elements;
  if (list == nullptr) return elements;
  auto* cursor = slurm_list_iterator_create(list);
  while (const void* each = slurm_list_next(cursor)) {
    elements.push_back(static_cast<const T*>(each));
  }
  slurm_list_iterator_destroy(cursor);
  return elements;
}

inline bool is_among(const char* node_list, const char* node) {
  auto* hosts = slurm_hostlist_create(node_list);
  const bool found = node != nullptr && hosts != nullptr && slurm_hostlist_find(hosts, node) >= 0;
  slurm_hostlist_destroy(hosts);
  return found;
}

inline std::vector<std::string> names_in(const char* node_list) {
  std::vector<std::string> names;
  auto* hosts = node_list == nullptr ? nullptr : slurm_hostlist_create(node_list);
  if (hosts == nullptr) return names;
  while (const Owned<char, std::free> name{slurm_hostlist_shift(hosts)})
    names.emplace_back(name.get());
  slurm_hostlist_destroy(hosts);
  return names;
}

inline std::string_view text(const char* maybe_null) {
  return maybe_null == nullptr ? "" : maybe_null;
}

}  // namespace spillway::slurm
