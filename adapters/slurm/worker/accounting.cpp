// Reads ended runs from slurmdbd.
#include <algorithm>
#include <deque>
#include <span>
#include <tuple>

#include "adapters/slurm/strings.hpp"
#include "adapters/slurm/worker/codes.hpp"
#include "adapters/slurm/worker/session.hpp"

namespace spillway::slurm {
namespace {

using Record = slurmdb_job_rec_t;
using TresNames = std::map<std::string, std::string>;

// Owns all that the condition points to.
class Condition {
 public:
  Condition(const AccountingQuery& query, const std::vector<std::string>& uids,
            const std::string& cluster) {
    condition_.flags = JOBCOND_FLAG_DUP | JOBCOND_FLAG_NO_TRUNC;
    condition_.db_flags = SLURMDB_JOB_FLAG_NOTSET;
    // By id every run is wanted, however old, since its rank gives its restart count.
    condition_.usage_start = query.ids.empty() ? std::max<time_t>(to_unix(query.since), 1) : 1;
    condition_.usage_end = UINT32_MAX;
    add(condition_.cluster_list, cluster);
    for (const std::string& uid : uids) add(condition_.userid_list, uid);
    // Without states, slurmdbd leaves out a job that was cancelled before it became eligible.
    for (unsigned state = JOB_COMPLETE; state < JOB_END; ++state) {
      add(condition_.state_list, std::to_string(state));
    }
    add(condition_.state_list, std::to_string(JOB_REQUEUE));
    add(condition_.state_list, std::to_string(JOB_RESIZING));
    for (const SlurmJobId id : query.ids) {
      slurm_selected_step_t& step = steps_.emplace_back();
      step.array_task_id = NO_VAL;
      step.het_job_offset = NO_VAL;
      step.step_id = step_id(std::to_underlying(id), NO_VAL);
      append(condition_.step_list, &step);
    }
  }

  slurmdb_job_cond_t* get() { return &condition_; }

 private:
  void append(ListBody*& list, void* element) {
    if (list == nullptr) list = lists_.emplace_back(slurm_list_create(nullptr)).get();
    slurm_list_append(list, element);
  }
  void add(ListBody*& list, std::string word) {
    append(list, words_.emplace_back(std::move(word)).data());
  }

  slurmdb_job_cond_t condition_{};
  std::deque<std::string> words_;
  std::deque<slurm_selected_step_t> steps_;
  std::vector<OwnedList> lists_;
};

void disconnect(void* connection) { slurmdb_connection_close(&connection); }

TresNames names_in(ListBody* list) {
  TresNames names;
  for (const auto* tres : elements_of<slurmdb_tres_rec_t>(list)) {
    std::string& name = names[std::to_string(tres->id)];
    name = text(tres->type);
    if (!text(tres->name).empty()) name.append("/").append(tres->name);
  }
  return names;
}

// Steps report their use as they end, which can be after the job has.
Used use_of(const Record& record, const TresNames& names) {
  constexpr std::uint64_t million = 1'000'000;
  std::uint64_t micros = 0;
  bool has_batch_step = false;
  Used used;
  for (const auto* step : elements_of<slurmdb_step_rec_t>(record.steps)) {
    if (step->end == 0) return {};
    has_batch_step |= step->step_id.step_id == SLURM_BATCH_SCRIPT;
    micros += (step->user_cpu_sec + step->sys_cpu_sec) * million;
    micros += step->user_cpu_usec + step->sys_cpu_usec;
    const Used peaks = parse_step_peaks(text(step->stats.tres_usage_in_tot),
                                        text(step->stats.tres_usage_in_max), step->nnodes, names);
    used.peak_memory_mib = std::max(used.peak_memory_mib, peaks.peak_memory_mib);
    used.gpu_percent = std::max(used.gpu_percent, peaks.gpu_percent);
  }
  if (!has_batch_step) return {};
  used.cpu_seconds = static_cast<std::int64_t>((micros + million / 2) / million);
  return used;
}

SlurmJob job_from_record(const Record& record, const TresNames& names) {
  SlurmJob job{.token = token_in(text(record.submit_line)),
               .end = from_unix(record.end),
               .submitted = from_unix(record.submit),
               .marked = text(record.admin_comment).contains(our_mark)};
  set_identity(job, record.jobid, record.array_job_id, record.array_task_id,
               text(record.array_task_str));
  const bool was_given_nodes = record.start != 0 && record.start != time_t{NO_VAL} &&
                               text(record.nodes) != "None assigned" &&
                               !text(record.tres_alloc_str).empty();
  set_state(job, record.state, record.exitcode, was_given_nodes);
  job.demand.partition = text(record.partition);
  if (!was_given_nodes) return job;
  job.start = from_unix(record.start);
  job.seconds = record.elapsed;
  job.nodes = text(record.nodes);
  job.allocation = parse_tres(text(record.tres_alloc_str), names);
  job.used = use_of(record, names);
  if (job.allocation.gpus.empty()) job.used.gpu_percent.reset();
  return job;
}

// Names the GPUs that accounting counts without a type, if the run's nodes leave just one choice.
class GpuTypes {
 public:
  explicit GpuTypes(const Session& session) : session_(session) {}

  Result<void> fill_in(SlurmJob& job, const char* node_list) {
    ByGpuType& gpus = job.allocation.gpus;
    if (!job.start || (!gpus.empty() && !gpus.contains(untyped_gpu))) return {};
    if (!nodes_) {
      auto loaded = session_.load_nodes();
      if (!loaded) return fail(loaded.error());
      nodes_ = std::move(*loaded);
    }
    auto [known, is_new] = types_.try_emplace(node_list);
    if (is_new) known->second = types_on(node_list);
    if (gpus.empty()) {
      job.gpus_on_nodes = known->second;
      return {};
    }
    ByGpuType unnamed = known->second;
    std::erase_if(unnamed, [&](const auto& type) { return gpus.contains(type.first); });
    if (unnamed.size() != 1 || known->second.contains(untyped_gpu)) return {};
    gpus[unnamed.begin()->first] = gpus.extract(untyped_gpu).mapped();
    return {};
  }

 private:
  ByGpuType types_on(const char* node_list) const {
    ByGpuType types;
    auto* hosts = slurm_hostlist_create(node_list);
    for (const node_info_t& node : std::span{nodes_->node_array, nodes_->record_count}) {
      if (node.name == nullptr || slurm_hostlist_find(hosts, node.name) < 0) continue;
      for (const auto& [type, count] : parse_gres(text(node.gres))) types[type] += count;
    }
    slurm_hostlist_destroy(hosts);
    return types;
  }

  const Session& session_;
  Nodes nodes_;
  std::map<std::string, ByGpuType> types_;
};

// Shrinking a job cuts one run into records whose spans may overlap.
void join(SlurmJob& job, const SlurmJob& earlier, std::int64_t suspended) {
  const std::int64_t since = (*job.end - *earlier.end).count() - suspended;
  job.start = earlier.start;
  job.submitted = earlier.submitted;
  job.seconds = earlier.seconds + std::max<std::int64_t>(since, 0);
  job.stretches = earlier.stretches;
  if (job.stretches.empty()) job.stretches.push_back({0, earlier.allocation});
  job.stretches.push_back({earlier.seconds, job.allocation});
}

Result<AccountingView> runs_in(Session& session, ListBody* list, const TresNames& names,
                               const AccountingQuery& query) {
  auto records = elements_of<Record>(list);
  std::ranges::sort(records, {}, [](const Record* record) {
    return std::tuple{record->jobid, record->submit, record->db_index};
  });
  AccountingView view;
  GpuTypes gpu_types{session};
  std::optional<SlurmJob> earlier;  // The record before, if it is of the same task.
  bool earlier_was_resized = false;
  for (const Record* record : records) {
    SlurmJob job = job_from_record(*record, names);
    if (job.tasks.empty() || record->end == 0) continue;
    job.user = session.name_of(record->uid);
    if (job.token.empty()) {
      view.foreign.push_back(std::move(job));
      continue;
    }
    if (auto typed = query.optional ? Result<void>{} : gpu_types.fill_in(job, record->nodes);
        !typed) {
      return fail(typed.error());
    }
    const auto key = [](const SlurmJob& of) {
      return std::tie(of.id, of.token, of.user, of.tasks);
    };
    if (earlier && key(*earlier) == key(job)) {
      job.restart = earlier->restart + (earlier_was_resized ? 0 : 1);
      if (earlier_was_resized && earlier->start) join(job, *earlier, record->suspended);
    }
    job.restart = restart_count_of(*record).value_or(job.restart);
    earlier = job;
    earlier_was_resized = record->state == JOB_RESIZING;
    if (!earlier_was_resized) view.jobs.push_back(std::move(job));
  }
  return view;
}

bool controller_has_sent_all() {
  stats_info_request_msg_t request{.command_id = STAT_COMMAND_GET};
  stats_info_response_msg_t* statistics = nullptr;
  if (slurm_get_statistics(&statistics, &request) != SLURM_SUCCESS) return false;
  const Owned<stats_info_response_msg_t, slurm_free_stats_response_msg> owned{statistics};
  return statistics != nullptr && statistics->dbd_agent_queue_size == 0;
}

}  // namespace

Result<AccountingView> read_accounting(Session& session, const AccountingQuery& query) {
  std::vector<std::string> uids;
  for (const std::string& name : query.users) {
    const auto user = session.tenant(name);
    if (user) uids.push_back(std::to_string(user->uid));
    if (!user && query.users.size() == 1) return fail(user.error());
  }
  if (uids.empty() && query.ids.empty()) return AccountingView{};

  const auto conf = session.load_conf();
  if (!conf) return fail(conf.error());
  if (!has_accounting(**conf)) {
    return fail(Reason::not_found, "this Slurm keeps no accounting", "set up slurmdbd");
  }
  // A user who cannot be looked up must neither hold up the others nor pass for having no jobs.
  const bool caught_up = uids.size() == query.users.size() && controller_has_sent_all();

  errno = 0;
  const Owned<void, disconnect> connection{slurmdb_connection_get(nullptr)};
  if (!connection || errno != 0) return session.failure("reach slurmdbd");
  slurmdb_tres_cond_t all_tres{.with_deleted = 1};
  const OwnedList tres{slurmdb_tres_get(connection.get(), &all_tres)};
  if (!tres) return session.failure("read from slurmdbd");
  Condition condition{query, uids, (*conf)->cluster_name};
  const OwnedList records{slurmdb_jobs_get(connection.get(), condition.get())};
  if (!records) return session.failure("read from slurmdbd");

  auto view = runs_in(session, records.get(), names_in(tres.get()), query);
  if (!view) return view;
  const std::string_view gatherer = text((*conf)->job_acct_gather_type);
  const std::int64_t interval = sampling_seconds(text((*conf)->job_acct_gather_freq));
  for (SlurmJob& run : view->jobs) {
    if (gatherer.empty() || gatherer.ends_with("none")) run.used = {};  // Nothing was measured.
    run.used.is_rough = run.used.peak_memory_mib && (interval == 0 || run.seconds < 2 * interval);
  }
  view->caught_up = caught_up;
  return view;
}

}  // namespace spillway::slurm
