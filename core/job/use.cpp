#include "core/job/use.hpp"

namespace spillway {

void describe(Json& json, Use& use) {
  json.object();
  json.sparse("cpu_millis", use.cpu_millis);
  json.sparse("gpu_percent", use.gpu_percent);
  json.sparse("memory_mib", use.memory_mib);
  json.sparse("problem", use.problem);
}

}  // namespace spillway
