// What the daemon may ask of a worker.
#pragma once

#include "adapters/process/channel.hpp"
#include "adapters/slurm/examination.hpp"
#include "core/ports/scheduler.hpp"

namespace spillway::slurm {

// The worker's command line: this, the token file (empty for munge), the folder of the tenants'
// tokens (or empty), the GPU command in JSON, then the tenants' users.
inline constexpr std::string_view serve_option = "--serve-v2";
// Or this, a tenant's user, a job's id, its first node and where that has the spillway program.
inline constexpr std::string_view step_option = "--step-v1";

inline constexpr Call<Nothing, Cluster> survey_call{"survey"};
inline constexpr Call<Submission, SubmitAnswer> submit_call{
    "submit", [](Submission& submission) -> std::string& { return submission.launch.wrapper; }};
inline constexpr Call<QueueQuery, QueueView> watch_call{"watch"};
inline constexpr Call<CensusQuery, Census> census_call{"census"};
inline constexpr Call<AccountingQuery, AccountingView> accounting_call{"accounting"};
inline constexpr Call<std::vector<Intervention>, void> intervene_call{"intervene"};
inline constexpr Call<Change, ChangeAnswer> change_call{"change"};
inline constexpr Call<std::vector<Probe>, std::vector<Presence>> probe_call{"probe"};
inline constexpr Call<UseQuery, std::vector<Use>> measure_call{"measure"};
inline constexpr Call<Nothing, Examination> examine_call{"examine"};

}  // namespace spillway::slurm
