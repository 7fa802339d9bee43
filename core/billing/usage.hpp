// The signed record of use, from which all money moves.
#pragma once

#include <cstdint>
#include <optional>
#include <string>

#include "core/billing/period.hpp"
#include "core/job/status.hpp"
#include "core/pricing/prices.hpp"
#include "core/request/request.hpp"

namespace spillway {

// Why a run is charged less than Slurm's allocation times its duration.
enum class Relief { node_failure, preemption, process_gone, ceiling };
constexpr auto names_of(Relief) {
  return words("node_failure", "preemption", "process_gone", "ceiling");
}

// What a record changes in a month that is already closed.
struct Correction {
  std::string period;
  std::string statement;  // The tenant's, if it had one for that month.
  std::int64_t seq = 0;   // The job's previous record, or 0.
  bool operator==(const Correction&) const = default;
};

// Why the site's operator gives back part of what a job cost.
struct Goodwill {
  std::string reason;
  std::string reference;
  bool operator==(const Goodwill&) const = default;
};

struct UsageRecord {
  std::string ledger;
  std::string site;
  std::int64_t seq = 0;
  std::string prev;
  std::string tenant;
  std::int64_t tenant_seq = 0;
  std::string tenant_prev;

  std::string job;
  Digest request;
  std::string name;
  std::optional<TaskIndex> task;  // Null unless the job is an array.
  std::int64_t run = 0;           // How often Slurm had requeued the task.
  std::string project;
  std::string partition;
  std::string priority_class;
  SlurmJobId slurm_job_id{};

  Timestamp start;
  Timestamp end;
  // What this record adds to the run, or takes back: allocation times time, which is what is
  // billed. In JSON the three quantities stand beside the other fields.
  std::int64_t seconds = 0;
  Quantities quantities;
  // CPU time that the whole run really used, where Slurm's accounting had it. Never billed.
  std::optional<std::int64_t> cpu_used_seconds;
  std::optional<Relief> relief;
  bool last = false;  // The run has ended, and this record closes it.

  Prices prices;
  Money amount;     // `run_total` less that of the run's previous record.
  Money run_total;  // The cost of the run's quantities so far.
  Money ceiling;    // Of the whole job.
  std::string currency;

  Quantities earlier;  // Of the run's previous records, so that each amount can be checked alone.
  std::string period;  // The month that it is billed in.
  std::optional<Correction> corrects;
  std::optional<Goodwill> credit;  // Then it has no quantities, and belongs to no run.
  std::vector<std::string>
      handovers;          // From the key of the tenant's previous record to this one's.
  std::string member;     // Of the tenant, whose key signed for the job or for its workflow.
  std::string parent;     // The job that heads its workflow.
  std::string amendment;  // The signed one whose prices and ceiling these are, if any.
  bool operator==(const UsageRecord&) const = default;
};
void describe(Json& json, UsageRecord& record);

// "usage", "credit" or "correction"
std::string_view kind_of(const UsageRecord& record);

std::string sign_usage(const UsageRecord& record, const SecretKey& key);

// The record, if `key` signed it. `peek_usage` is for text that was verified before it was stored.
Result<UsageRecord> open_usage(std::string_view compact, const PublicKey& key);
Result<UsageRecord> peek_usage(std::string_view compact);

// The end of a chain of records: its length, and the SHA-256 of the last one's compact text.
struct ChainHead {
  std::int64_t seq = 0;
  std::string hash;
  bool operator==(const ChainHead&) const = default;
};
void describe(Json& json, ChainHead& head);

}  // namespace spillway
