// Reads the strings that Slurm hands out. None of this needs libslurm.
#pragma once

#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "core/ports/scheduler.hpp"

namespace spillway::slurm {

// "a,b(c,d)" has the two items "a" and "b(c,d)".
std::vector<std::string_view> items_of(std::string_view list);

// "cpu=2,mem=1.50G,node=1,gres/gpu=1,gres/gpu:a100=1". Accounting writes numbers for the names,
// which `names` translates. GPUs whose type is not listed count as `untyped_gpu`.
Allocation parse_tres(std::string_view tres, const std::map<std::string, std::string>& names = {});

// A node's or a job's "gpu:a100:2(S:0-1),gpu:1", or a request's "gres:gpu:2" or "gres/gpu:t4=2".
ByGpuType parse_gres(std::string_view gres);

// The items of a request's GRES that are no whole GPUs: shares of one, or else anything else.
std::string gpu_shares_in(std::string_view gres);
std::string other_gres_in(std::string_view gres);

// The tasks of an array's pending record: "0-8:2,11%4", or accounting's mask "0x1F".
std::vector<TaskIndex> parse_tasks(std::string_view text);

// The token at the start of a job's command or submit line; empty if the job is not ours.
std::string token_in(std::string_view command);

// Whether waiting cannot cure Slurm's reason for a pending job, such as "PartitionTimeLimit".
bool is_unstartable(std::string_view reason);

// The lines "7.batch|cpu=1-02:03:04,mem=5K,gres/gpuutil=37" of sstat, by job.
std::map<SlurmJobId, Use> parse_step_use(std::string_view output);

// From an ended step's sums over its tasks and their maxima, such as "1=5000,2=1048576". Memory is
// there in bytes.
Used parse_step_peaks(std::string_view sums, std::string_view maxima, std::int64_t nodes,
                      const std::map<std::string, std::string>& names);

// How often JobAcctGatherFrequency, such as "30" or "energy=5,task=10", has tasks looked at.
std::int64_t sampling_seconds(std::string_view setting);

// The highest of the percentages that the operator's command printed, one for each GPU.
std::optional<std::int64_t> busiest_gpu(std::string_view output);

// What libslurm printed, without its prefixes and repeats.
std::string one_line(std::string_view output);

// The token in a file as `scontrol token` or an editor left it, and when it says that it expires.
std::optional<std::string> jwt_in(std::string_view file);
std::optional<Timestamp> expiry_of(std::string_view jwt);

}  // namespace spillway::slurm
