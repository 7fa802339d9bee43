#include "core/ports/scheduler.hpp"

namespace spillway {

void describe(Json& json, Cluster& cluster) {
  json.field("version", cluster.version);
  json.field("max_array_size", cluster.max_array_size);
  json.field("partitions", cluster.partitions);
  json.sparse("unusable", cluster.unusable);
  json.sparse("preemptible_qos", cluster.preemptible_qos);
  json.sparse("gives_grace", cluster.gives_grace);
  json.sparse("first_srun_port", cluster.srun_ports.first);
  json.sparse("last_srun_port", cluster.srun_ports.last);
}

void describe(Json& json, Submission& submission) {
  json.field("token", submission.token);
  json.field("user", submission.user);
  json.sparse("account", submission.account);
  json.field("spec", submission.spec);
  json.field("launch", submission.launch);
  json.sparse("held", submission.held);
  json.sparse("qos", submission.qos);
  json.sparse("nice", submission.nice);
  json.sparse("reservation", submission.reservation);
  json.sparse("deadline", submission.deadline);
  json.sparse("cluster", submission.cluster);
  json.sparse("requeue_until_launch", submission.requeue_until_launch);
  json.sparse("gpu_types", submission.gpu_types);
  json.sparse("avoided_nodes", submission.avoided_nodes);
}

void describe(Json& json, SubmitAnswer& answer) {
  json.field("answer", answer.answer);
  json.sparse("job", answer.job);
  json.sparse("message", answer.message);
  json.sparse("for_operator", answer.for_operator);
}

void describe(Json& json, Demand& demand) {
  json.field("partition", demand.partition);
  json.sparse("minutes", demand.minutes);
  json.sparse("nodes", demand.nodes);
  json.sparse("cpus", demand.cpus);
  json.sparse("memory_mib", demand.memory_mib);
  json.sparse("gpus", demand.gpus);
  json.sparse("throttle", demand.throttle);
  json.sparse("qos", demand.qos);
  json.sparse("nice", demand.nice);
  json.sparse("gpu_type", demand.gpu_type);
  json.sparse("gpu_shares", demand.gpu_shares);
  json.sparse("extras", demand.extras);
  json.sparse("siblings", demand.siblings);
}

void describe(Json& json, SlurmJob& job) {
  json.field("token", job.token);
  json.field("user", job.user);
  json.field("job", job.job);
  json.field("id", job.id);
  json.field("tasks", job.tasks);
  json.sparse("restart", job.restart);
  json.field("state", job.state);
  json.sparse("completing", job.completing);
  json.sparse("reason", job.reason);
  json.sparse("unstartable", job.unstartable);
  json.sparse("demand", job.demand);
  json.sparse("start", job.start);
  json.sparse("end", job.end);
  json.sparse("seconds", job.seconds);
  json.sparse("allocation", job.allocation);
  json.sparse("host", job.host);
  json.sparse("exit_code", job.exit_code);
  json.sparse("signal", job.signal);
  json.sparse("used", job.used);
  json.sparse("expected_start", job.expected_start);
  json.sparse("submitted", job.submitted);
  json.sparse("marked", job.marked);
  json.sparse("admin_comment", job.has_admin_comment);
  json.sparse("barred", job.is_barred);
  json.sparse("delayed", job.is_delayed);
  json.sparse("nodes", job.nodes);
  json.sparse("preparing", job.preparing);
  json.sparse("setup_seconds", job.setup_seconds);
  json.sparse("grace", job.grace);
  json.sparse("deadline", job.deadline);
  json.sparse("stepless", job.is_stepless);
  json.sparse("shrunk_at", job.shrunk_at);
  json.sparse("stretches", job.stretches);
  json.sparse("gpus_on_nodes", job.gpus_on_nodes);
}

void describe(Json& json, QueueQuery& query) {
  json.field("users", query.users);
  json.sparse("nodes", query.nodes);
  json.sparse("owners", query.owners);
  json.sparse("with_steps", query.with_steps);
}

void describe(Json& json, QueueView& view) {
  json.field("now", view.now);
  json.field("controller_started", view.controller_started);
  json.field("has_accounting", view.has_accounting);
  json.field("rewrites_jobs", view.rewrites_jobs);
  json.field("took_ms", view.took);
  json.sparse("foreign", view.foreign);
  json.sparse("ranks_by_age", view.ranks_by_age);
  json.sparse("cluster", view.cluster);
  json.sparse("has_prolog", view.has_prolog);
  json.sparse("hidden_prolog_seconds", view.hidden_prolog_seconds);
  json.sparse("separates_users", view.separates_users);
  json.sparse("failed_nodes", view.failed_nodes);
  json.field("jobs", view.jobs);
}

void describe(Json& json, AccountingQuery& query) {
  json.field("users", query.users);
  json.field("since", query.since);
  json.sparse("ids", query.ids);
  json.sparse("optional", query.optional);
}

void describe(Json& json, AccountingView& view) {
  json.field("jobs", view.jobs);
  json.field("caught_up", view.caught_up);
  json.sparse("foreign", view.foreign);
}

void describe(Json& json, Intervention& intervention) {
  json.field("token", intervention.token);
  json.field("user", intervention.user);
  json.field("job", intervention.job);
  json.sparse("tasks", intervention.tasks);
  json.sparse("only_pending", intervention.only_pending);
  json.field("act", intervention.act);
  json.sparse("throttle", intervention.throttle);
  json.sparse("minutes", intervention.minutes);
  json.sparse("signal", intervention.signal);
  json.sparse("reach", intervention.reach);
  json.sparse("restart", intervention.restart);
  json.sparse("deadline", intervention.deadline);
  json.sparse("nice", intervention.nice);
  json.sparse("mark", intervention.mark);
}

void describe(Json& json, Change& change) {
  json.field("job", change.job);
  json.field("wanted", change.wanted);
  json.field("minutes_before", change.minutes_before);
  json.field("how", change.how);
}

void describe(Json& json, ChangeAnswer& answer) {
  json.field("outcome", answer.outcome);
  json.sparse("message", answer.message);
}

void describe(Json& json, Probe& probe) {
  json.field("id", probe.id);
  json.field("host", probe.host);
}

static void describe(Json& json, UseQuery::Run& run) {
  json.field("id", run.id);
  json.sparse("has_gpus", run.has_gpus);
}

void describe(Json& json, UseQuery& query) { json.field("runs", query.runs); }

}  // namespace spillway
