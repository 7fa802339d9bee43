#include "core/job/status.hpp"

namespace spillway {

void describe(Json& json, Used& used) {
  json.object();
  json.sparse("cpu_seconds", used.cpu_seconds);
  json.sparse("peak_memory_mib", used.peak_memory_mib);
  json.sparse("gpu_percent", used.gpu_percent);
  json.sparse("rough", used.is_rough);
}

void describe(Json& json, Status& status) {
  json.field("state", status.state);
  describe_reason(json, status.reason, status.reason_code);
  json.field("exit_code", status.exit_code);
  json.field("slurm_job_id", status.slurm_job_id);
  json.field("started_at", status.started_at);
  json.field("ended_at", status.ended_at);
  json.sparse("expected_start", status.expected_start);
  json.sparse("allocation", status.allocation);
  json.sparse("slurm_says", status.slurm_says);
  json.sparse("waiting_tasks", status.waiting_tasks);
  json.sparse("used", status.used);
  json.sparse("images", status.images);
}

void describe(Json& json, TaskStatus& status) {
  json.field("task", status.task);
  describe(json, status.status);
}

void describe(Json& json, AmendmentVerdict& verdict) {
  json.field("amendment", verdict.amendment);
  json.sparse("refusal", verdict.refusal);
}

void describe(Json& json, StatusReport& report) {
  json.field("request", report.request);
  json.field("at", report.at);
  describe(json, report.status);
  json.sparse("tasks", report.tasks);
  json.sparse("verdict", report.verdict);
}

}  // namespace spillway
