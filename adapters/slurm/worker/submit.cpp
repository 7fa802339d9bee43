// Fills in a job description as sbatch would, and submits it.
#include <fmt/format.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <climits>
#include <deque>

#include "adapters/slurm/strings.hpp"
#include "adapters/slurm/worker/codes.hpp"
#include "adapters/slurm/worker/records.hpp"
#include "adapters/slurm/worker/session.hpp"

#include "core/base/text.hpp"
#include "core/pricing/sizing.hpp"

namespace spillway::slurm {
namespace {

std::string host_name() {
  std::array<char, HOST_NAME_MAX + 1> name{};
  gethostname(name.data(), HOST_NAME_MAX);
  return name.data();
}

// Slurm expands patterns in the whole path.
std::string log_path(const std::string& work_dir, const std::string& pattern) {
  if (pattern.empty() || pattern.starts_with('/')) return pattern;
  std::string path;
  for (const char letter : work_dir) path.append(letter == '%' ? 2 : 1, letter);
  return path + "/" + pattern;
}

// "block:cyclic,pack" has a word for nodes, sockets and cores, each with four bits of its own.
std::uint32_t distribution_bits(std::string_view text) {
  constexpr auto ways = words("cyclic", "block", "fcyclic");
  std::uint32_t bits = text.ends_with(",pack") ? SLURM_DIST_PACK_NODES : 0;
  if (text.ends_with(",nopack")) bits = SLURM_DIST_NO_PACK_NODES;
  const auto levels = split_at(text.substr(0, text.find(',')), ':');
  for (std::size_t level = 0; level < std::min<std::size_t>(levels.size(), 3); ++level) {
    const auto way =
        static_cast<std::uint32_t>(std::ranges::find(ways, levels[level]) - ways.begin());
    if (way >= (level == 0 ? 2U : 3U)) return SLURM_DIST_UNKNOWN;
    bits |= (way + 1) << (4 * level);
  }
  return bits;
}

// Owns all that the description points to.
class Description {
 public:
  Description(const Sending& sending, const UnixUser& user)
      : variables_(sending.submission.launch.environment) {
    const Submission& submission = sending.submission;
    slurm_init_job_desc_msg(&job_);
    leave_oom_kills_to_the_site(job_);
    job_.user_id = user.uid;
    job_.group_id = user.gid;
    job_.account = keep(submission.account);
    job_.qos = keep(submission.qos);
    job_.reservation = keep(submission.reservation);
    if (submission.nice != 0) set(job_.nice, NICE_OFFSET + submission.nice);
    if (submission.deadline) job_.deadline = to_unix(*submission.deadline);
    job_.clusters = keep(submission.cluster);
    job_.exc_nodes = keep(sending.excluded_nodes);
    set_options(submission.spec);
    if (submission.requeue_until_launch && !submission.spec.requeue) {
      job_.requeue = 1;
      variables_["SPILLWAY_NO_REQUEUE"] = "1";
    }
    set_tasks(submission.spec.resources);
    set_memory(submission.spec.resources);
    set_gpus(submission.spec.resources);
    set_placement(submission.spec.resources.placement);
    if (passes_tres_per_task) set_tres_per_task(submission.spec.resources);
    if (submission.held) job_.priority = 0;
    set_command(submission);
  }
  Description(const Description&) = delete;

  job_desc_msg_t* get() { return &job_; }

 private:
  // Null for empty text, which is how Slurm is told that an option was not given.
  char* keep(std::string value) {
    return value.empty() ? nullptr : strings_.emplace_back(std::move(value)).data();
  }

  template <class Field>
  void set(Field& field, std::int64_t value, const char* variable = nullptr) {
    field = static_cast<Field>(value);
    if (variable != nullptr) variables_[variable] = std::to_string(value);
  }

  void set_options(const JobSpec& spec) {
    job_.name = keep(spec.name.empty() ? "spillway" : spec.name);
    variables_["SLURM_JOB_NAME"] = job_.name;
    job_.partition = keep(spec.partition);
    job_.features = keep(spec.resources.constraint);
    job_.contiguous = 0;
    job_.task_dist = SLURM_DIST_UNKNOWN;
    job_.requeue = spec.requeue ? 1 : 0;
    if (spec.append) variables_["SLURM_OPEN_MODE"] = "a";
    if (spec.resources.exclusive) job_.shared = JOB_SHARED_NONE;
    if (const auto minutes = spec.resources.minutes) {
      set(job_.time_limit, *minutes == 0 ? INFINITE : *minutes);
    }
    if (spec.array) {
      const std::int64_t throttle = spec.array->throttle;
      job_.array_inx = keep(spec.array->indexes + (throttle ? fmt::format("%{}", throttle) : ""));
    }
    if (spec.signal) {
      set(job_.warn_signal, spec.signal->number);
      set(job_.warn_time, spec.signal->seconds_before);
      if (spec.signal->batch_only) job_.warn_flags = KILL_JOB_BATCH;
    }
  }

  void set_tasks(const Resources& asked) {
    std::int64_t least = asked.nodes.value_or(1);
    std::int64_t most = asked.nodes_max.value_or(least);
    std::optional<std::int64_t> tasks = asked.tasks;
    if (!tasks && asked.tasks_per_node && least == most) tasks = least * *asked.tasks_per_node;
    if (tasks) {
      least = std::min(least, *tasks);
      most = std::min(most, *tasks);
      set(job_.num_tasks, *tasks, "SLURM_NTASKS");
      variables_["SLURM_NPROCS"] = std::to_string(*tasks);
      job_.bitflags |= JOB_NTASKS_SET;
    }
    if (asked.nodes || asked.nodes_max) {
      set(job_.min_nodes, least);
      set(job_.max_nodes, most);
    } else if (counts_nodes_from_tasks && asked.tasks && asked.tasks_per_node) {
      set(job_.min_nodes, divide_up(*asked.tasks, *asked.tasks_per_node));
    }
    if (asked.tasks_per_node) {
      set(job_.ntasks_per_node, *asked.tasks_per_node, "SLURM_NTASKS_PER_NODE");
    }
    if (asked.cpus_per_task) {
      set(job_.cpus_per_task, *asked.cpus_per_task, "SLURM_CPUS_PER_TASK");
      set(job_.pn_min_cpus, *asked.cpus_per_task);
      job_.bitflags |= JOB_CPUS_SET;
    }
    const std::int64_t cpus = tasks.value_or(least) * asked.cpus_per_task.value_or(1);
    set(job_.min_cpus, std::min<std::int64_t>(cpus, INT32_MAX));
  }

  void set_memory(const Resources& asked) {
    if (!asked.memory) return;
    const auto [mib, per] = *asked.memory;
    if (per == Per::gpu) {
      job_.mem_per_tres = keep(fmt::format("{}:{}", gpu_tres, mib));
      variables_["SLURM_MEM_PER_GPU"] = std::to_string(mib);
    } else {
      set(job_.pn_min_memory, mib);
      if (per == Per::cpu) job_.pn_min_memory |= MEM_PER_CPU;
    }
  }

  void set_gpus(const Resources& asked) {
    if (asked.gpus) count_gpus(*asked.gpus);
    for (const Gpus& gpus : asked.more_gpus) count_gpus(gpus);
    if (const auto implied = spelled_out(asked)) set_implied(*implied);
    if (asked.cpus_per_gpu) {
      job_.cpus_per_tres = keep(fmt::format("{}:{}", gpu_tres, *asked.cpus_per_gpu));
      variables_["SLURM_CPUS_PER_GPU"] = std::to_string(*asked.cpus_per_gpu);
    }
  }

  // sbatch sends what the counts of GPUs imply, but sets no variable for it. The controller would
  // work it out too late to give each task a CPU.
  void set_implied(const Resources& implied) {
    if (implied.tasks && job_.num_tasks == NO_VAL) set(job_.num_tasks, *implied.tasks);
    if (implied.tasks_per_node) set(job_.ntasks_per_node, *implied.tasks_per_node);
    if (implied.nodes && job_.max_nodes == NO_VAL) {
      set(job_.min_nodes, *implied.nodes);
      job_.max_nodes = job_.min_nodes;
    }
    const bool is_a_task_a_node = implied.gpus && implied.gpus->per == Per::task && implied.nodes &&
                                  job_.min_nodes == job_.max_nodes;
    if (is_a_task_a_node && job_.num_tasks == NO_VAL) job_.num_tasks = job_.min_nodes;
  }

  void count_gpus(const Gpus& gpus) {
    const std::string amount =
        fmt::format("{}{}{}", gpus.type, gpus.type.empty() ? "" : ":", gpus.count);
    const auto ask = [&](char*& field, const char* variable) {
      field = keep(fmt::format("{}:{}", gpu_tres, amount));
      if (!gpus.as_gres) variables_[variable] = amount;
    };
    if (gpus.per == Per::job) ask(job_.tres_per_job, "SLURM_GPUS");
    if (gpus.per == Per::node) ask(job_.tres_per_node, "SLURM_GPUS_PER_NODE");
    if (gpus.per == Per::socket) ask(job_.tres_per_socket, "SLURM_GPUS_PER_SOCKET");
    if (gpus.per == Per::task) ask(job_.tres_per_task, "SLURM_GPUS_PER_TASK");
  }

  void set_placement(const Placement& asked) {
    const auto count = [&](auto& field, std::optional<std::int64_t> value, const char* variable) {
      if (value) set(field, *value, variable);
    };
    count(job_.sockets_per_node, asked.sockets_per_node, nullptr);
    count(job_.threads_per_core, asked.threads_per_core, "SLURM_THREADS_PER_CORE");
    count(job_.ntasks_per_socket, asked.tasks_per_socket, "SLURM_NTASKS_PER_SOCKET");
    count(job_.ntasks_per_core, asked.tasks_per_core, "SLURM_NTASKS_PER_CORE");
    count(job_.ntasks_per_tres, asked.tasks_per_gpu, "SLURM_NTASKS_PER_GPU");
    if (!asked.hint.empty()) variables_["SLURM_HINT"] = asked.hint;
    if (asked.hint == "multithread") set(job_.ntasks_per_core, INFINITE16, "SLURM_NTASKS_PER_CORE");
    if (asked.hint == "memory_bound") job_.cores_per_socket = 1;
    if (!asked.distribution.empty()) {
      job_.task_dist = distribution_bits(asked.distribution);
      variables_["SLURM_DISTRIBUTION"] = asked.distribution;
    }
    if (!asked.gpu_bind.empty()) {
      job_.tres_bind = keep(fmt::format("{}:{}", gpu_bind_name, asked.gpu_bind));
      variables_["SLURM_GPU_BIND"] = asked.gpu_bind;
    }
    if (asked.gres_flags == "enforce-binding") job_.bitflags |= GRES_ENFORCE_BIND;
    if (asked.gres_flags == "disable-binding") job_.bitflags |= GRES_DISABLE_BIND;
  }

  // Newer releases hand srun a task's CPUs and GPUs in one list, and bind each task to its GPUs.
  void set_tres_per_task(const Resources& asked) {
    std::vector<std::string> shares;
    if (asked.cpus_per_task) shares.push_back(fmt::format("cpu={}", *asked.cpus_per_task));
    const auto share = [&](const Gpus& gpus) {
      if (gpus.per != Per::task) return;
      shares.push_back(
          fmt::format("{}{}{}={}", gpu_tres, gpus.type.empty() ? "" : ":", gpus.type, gpus.count));
      if (job_.tres_bind == nullptr)
        job_.tres_bind = keep(fmt::format("{}:per_task:{}", gpu_tres, gpus.count));
    };
    if (asked.gpus) share(*asked.gpus);
    std::ranges::for_each(asked.more_gpus, share);
    job_.tres_per_task = keep(fmt::to_string(fmt::join(shares, ",")));
    variables_.erase("SLURM_GPUS_PER_TASK");
    variables_.erase("SLURM_GPU_BIND");
    if (job_.tres_per_task != nullptr) variables_["SLURM_TRES_PER_TASK"] = job_.tres_per_task;
    if (job_.tres_bind != nullptr) variables_["SLURM_TRES_BIND"] = job_.tres_bind;
  }

  void set_command(const Submission& submission) {
    const Launch& launch = submission.launch;
    job_.script = keep(launch.wrapper);
    job_.work_dir = keep(launch.work_dir);
    job_.std_in =
        keep(launch.input.empty() ? "/dev/null" : log_path(launch.work_dir, launch.input));
    job_.std_out = keep(log_path(launch.work_dir, launch.output));
    job_.std_err = keep(log_path(launch.work_dir, launch.error));
    job_.open_mode = OPEN_MODE_APPEND;  // A losing attempt must not empty the winner's output.

    job_.submit_line = keep(submission.token);
    arguments_.push_back(job_.submit_line);
    for (const std::string& argument : launch.arguments) {
      arguments_.push_back(strings_.emplace_back(argument).data());
    }
    set(job_.argc, std::ssize(arguments_));
    arguments_.push_back(nullptr);
    job_.argv = arguments_.data();

    variables_["SLURM_SUBMIT_HOST"] = host_name();
    variables_["SLURM_UMASK"] = "0022";
    variables_["SLURM_PRIO_PROCESS"] = "0";
    if (knows_external_launchers) {
      // Open MPI starts its daemons with srun, which must leave them the job's whole nodes.
      variables_["OMPI_MCA_plm_slurm_args"] = "--external-launcher";
      variables_["PRTE_MCA_plm_slurm_args"] = "--external-launcher";
    }
    // A script must find the srun of a Slurm that lives in its own prefix.
    std::string& path = variables_["PATH"];
    if (!fmt::format(":{}:", path).contains(":" SPILLWAY_SLURM_BIN ":")) {
      path.insert(0, path.empty() ? SPILLWAY_SLURM_BIN : SPILLWAY_SLURM_BIN ":");
    }
    for (const auto& [name, value] : variables_) {
      environment_.push_back(keep(fmt::format("{}={}", name, value)));
    }
    set(job_.env_size, std::ssize(environment_));
    environment_.push_back(nullptr);
    job_.environment = environment_.data();
  }

  job_desc_msg_t job_{};
  std::map<std::string, std::string> variables_;
  std::deque<std::string> strings_;
  std::vector<char*> arguments_;
  std::vector<char*> environment_;
};

std::string refusal_words(int code, const std::string& detail) {
  if (code == SLURM_ERROR && !detail.empty()) return detail;  // Its own is "Unspecified error".
  std::string words = slurm_strerror(code);
  if (!detail.empty()) words += ": " + detail;
  return words;
}

bool has_closed_nodes(const Session& session, const char* partition) {
  const auto partitions = session.load_partitions();
  const auto nodes = session.load_nodes();
  if (!partitions || !nodes) return false;
  const std::span all{(*nodes)->node_array, (*nodes)->record_count};
  for (const partition_info_t& each :
       std::span{(*partitions)->partition_array, (*partitions)->record_count}) {
    const auto is_closed = [&](NodeIndex node) {
      return node < all.size() && !takes_jobs(all[node]);
    };
    if (text(each.name) == text(partition) &&
        std::ranges::any_of(nodes_in(each.node_inx), is_closed))
      return true;
  }
  return false;
}

// Returns Slurm's code, which is also in errno. A trial, unlike a submit, counts on no node that is
// down or drained, so its lack of nodes is a refusal only while all take jobs.
int try_out(const Session& session, job_desc_msg_t& job) {
  std::string script = "#!/bin/sh\n";
  std::string folder = "/";
  job.script = script.data();
  job.work_dir = folder.data();
  will_run_response_msg_t* response = nullptr;
  const int code = slurm_job_will_run2(&job, &response) == SLURM_SUCCESS ? SLURM_SUCCESS : errno;
  if (response != nullptr) slurm_free_will_run_response_msg(response);
  if (code == ESLURM_REQUESTED_NODE_CONFIG_UNAVAILABLE && has_closed_nodes(session, job.partition))
    return SLURM_SUCCESS;
  return errno = code;
}

int give_terms_of(const job_desc_msg_t& wanted, SlurmJobId job) {
  job_desc_msg_t change{};
  slurm_init_job_desc_msg(&change);
  std::string none;
  change.name = wanted.name;
  change.partition = wanted.partition;
  change.qos = wanted.qos;
  change.nice = wanted.nice == NO_VAL ? NICE_OFFSET : wanted.nice;
  change.time_limit = wanted.time_limit;
  change.pn_min_memory = wanted.pn_min_memory;
  change.features = wanted.features == nullptr ? none.data() : wanted.features;
  return errno = update_job(std::to_string(std::to_underlying(job)), change);
}

}  // namespace

Result<SubmitAnswer> send(const Session& session, const Sending& sending, const UnixUser& user) {
  Description description{sending, user};
  submit_response_msg_t* response = nullptr;
  if (sending.purpose == Purpose::trial) {
    if (try_out(session, *description.get()) == SLURM_SUCCESS) return SubmitAnswer{};
  } else if (sending.purpose == Purpose::update) {
    if (give_terms_of(*description.get(), sending.updated) == SLURM_SUCCESS) return SubmitAnswer{};
  } else if (slurm_submit_batch_job(description.get(), &response) == SLURM_SUCCESS &&
             response != nullptr) {
    // Whatever error code comes with it, the job exists.
    const Owned<submit_response_msg_t, slurm_free_submit_response_response_msg> owned{response};
    return SubmitAnswer{.job = SlurmJobId{job_id_of(*response)},
                        .message = one_line(text(response->job_submit_user_msg))};
  }
  const int code = errno;
  auto outage = session.failure("submit to Slurm");
  const std::string detail = libslurm_output();
  const auto answer = classify_refusal(code, detail);
  if (!answer) return outage;
  SubmitAnswer refusal{.answer = *answer, .message = refusal_words(code, detail)};
  if (code == ESLURM_USER_ID_MISSING || code == ESLURM_GROUP_ID_MISSING) {
    refusal.for_operator =
        "the controller must know the tenant's user by the same ids as the daemon's host";
  }
  return refusal;
}

}  // namespace spillway::slurm
