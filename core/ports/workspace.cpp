#include "core/ports/workspace.hpp"

#include <fmt/core.h>

#include <csignal>

namespace spillway {

std::string folder_name(std::string_view job, const Digest& request) {
  return fmt::format("{}-{:.8}", job, request);
}

std::string shared_folder_name(const JobSpec& spec) {
  return spec.rerun_of ? folder_name(spec.rerun_of->job, spec.rerun_of->request) : "";
}

// A process that does not catch these ignores them.
std::int64_t ping_signal(const JobSpec& spec) {
  return spec.signal && spec.signal->number == SIGWINCH ? SIGURG : SIGWINCH;
}

std::int64_t yield_signal(const JobSpec& spec) {
  constexpr std::int64_t usual = 61;  // A real-time signal, on any Linux.
  return spec.signal && spec.signal->number == usual ? usual + 1 : usual;
}

void describe(Json& json, JobFolder& folder) {
  json.field("tenant", folder.tenant);
  json.field("user", folder.user);
  json.field("name", folder.name);
}

void describe(Json& json, Launch& launch) {
  json.field("work_dir", launch.work_dir);
  json.field("wrapper", launch.wrapper);
  json.field("arguments", launch.arguments);
  json.field("environment", launch.environment);
  json.sparse("input", launch.input);
  json.sparse("output", launch.output);
  json.sparse("error", launch.error);
}

void describe(Json& json, Staging& staging) {
  json.field("folder", staging.folder);
  json.field("page", staging.page);
  json.field("last", staging.last);
  json.sparse("shares", staging.shares);
}

void describe(Json& json, Staged& staged) {
  json.field("complete", staged.complete);
  json.sparse("refusal", staged.refusal);
}

void describe(Json& json, Tidying& tidying) {
  json.field("folder", tidying.folder);
  json.field("expired", tidying.expired);
}

void describe(Json& json, ExitNote& note) {
  json.field("status", note.status);
  json.sparse("terminated", note.terminated);
  json.sparse("by_signal", note.by_signal);
}

void describe(Json& json, Claim& claim) {
  json.field("task", claim.task);
  json.sparse("fenced", claim.fenced);
  json.sparse("token", claim.token);
  json.sparse("slurm_job_id", claim.slurm_job_id);
  json.sparse("restart", claim.restart);
  json.sparse("made_at", claim.made_at);
  json.sparse("note", claim.note);
  json.sparse("peak_memory_mib", claim.peak_memory_mib);
  json.sparse("alive_at", claim.alive_at);
}

void describe(Json& json, ClaimQuery& query) {
  json.field("folder", query.folder);
  json.field("tasks", query.tasks);
  json.sparse("fence", query.fence);
}

void describe(Json& json, Claims& claims) {
  json.field("intact", claims.intact);
  json.field("claims", claims.claims);
  json.sparse("images", claims.images);
}

void describe(Json& json, LogQuery& query) {
  json.field("folder", query.folder);
  json.field("task", query.task);
  json.field("stream", query.stream);
  json.field("offset", query.offset);
}

void describe(Json& json, LogPiece& piece) {
  json.field("data", piece.data);
  json.field("size", piece.size);
}

}  // namespace spillway
