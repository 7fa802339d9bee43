// The objects in a manifest, and how they find each other.
#pragma once

#include "adapters/kubernetes/field.hpp"

namespace spillway::kubernetes {

enum class Kind {
  pod,
  job,
  job_set,
  leader_worker_set,
  pod_group,
  coscheduling_group,
  workload,
  config_map,
  service,
};

struct Object {
  Kind kind = Kind::pod;
  std::string name;
  std::string space;  // Its namespace.
  std::string title;  // "Job/train"
  Field root;

  [[nodiscard]] Field spec() const { return root["spec"].required(); }
  [[nodiscard]] Field labels() const { return root["metadata"]["labels"]; }
  [[nodiscard]] Field annotations() const { return root["metadata"]["annotations"]; }
};
using Objects = std::vector<Object>;

Objects read_objects(std::span<const NodePtr> documents, Reading& reading);

void check_metadata(const Field& metadata);

// The object that a field names, in that namespace. It is null only if it is `optional`.
const Object* find_object(const Objects& objects, Kind kind, const std::string& space,
                          const Field& name, bool optional = false);

}  // namespace spillway::kubernetes
