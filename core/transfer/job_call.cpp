#include "core/transfer/job_call.hpp"

namespace spillway {

void describe(Json& json, JobCall& call) {
  json.field("action", call.action);
  json.sparse("tasks", call.tasks);
  json.sparse("signal", call.signal);
  json.sparse("reach", call.reach);
  json.sparse("node", call.node);
  json.sparse("key", call.key);
}

void describe(Json& json, TaskUse& measured) {
  json.field("task", measured.task);
  json.field("allocation", measured.allocation);
  json.field("use", measured.use);
}

void describe(Json& json, JobAnswer& answer) {
  json.object();
  json.sparse("signalled", answer.signalled);
  json.sparse("uses", answer.uses);
  json.sparse("measured_at_ms", answer.measured_at);
  json.sparse("key", answer.key);
}

void describe(Json& json, StreamOrder& order) {
  json.version(1);
  json.field("action", order.action);
  json.field("folder", order.folder);
  json.sparse("node", order.node);
  json.sparse("passed_on", order.is_passed_on);
  json.field("keys", order.keys);
  json.sparse("address", order.address);
  json.field("port", order.port);
  json.field("password", order.password);
}

}  // namespace spillway
