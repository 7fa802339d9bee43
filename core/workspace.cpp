#include "core/workspace.hpp"

namespace spillway {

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
}

void describe(Json& json, ExitNote& note) {
  json.field("status", note.status);
  json.sparse("terminated", note.terminated);
}

void describe(Json& json, Claim& claim) {
  json.field("task", claim.task);
  json.sparse("fenced", claim.fenced);
  json.sparse("token", claim.token);
  json.sparse("slurm_job_id", claim.slurm_job_id);
  json.sparse("restart", claim.restart);
  json.sparse("note", claim.note);
}

void describe(Json& json, ClaimQuery& query) {
  json.field("folder", query.folder);
  json.field("tasks", query.tasks);
  json.sparse("fence", query.fence);
}

void describe(Json& json, Claims& claims) {
  json.field("intact", claims.intact);
  json.field("claims", claims.claims);
}

void describe(Json& json, LogQuery& query) {
  json.field("folder", query.folder);
  json.field("task", query.task);
  json.field("stream", query.stream);
  json.field("offset", query.offset);
}

void describe(Json& json, LogPiece& piece) {
  json.field("data", piece.data);
  json.field("at_end", piece.at_end);
}

}  // namespace spillway
