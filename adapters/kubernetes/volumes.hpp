// A pod's emptyDir and ConfigMap volumes, and where its containers see them.
#pragma once

#include "adapters/kubernetes/plan.hpp"

namespace spillway::kubernetes {

std::vector<Volume> read_volumes(const Field& list, const std::string& space,
                                 const Objects& objects);

// With the container's own /tmp and /etc/hosts. An outer one comes before those inside it.
std::vector<Mount> read_mounts(const Field& list, std::span<const Volume> volumes,
                               const std::string& container);

// A whole path in a container, in its shortest spelling. Empty if the field is.
std::string container_path(const Field& field);

}  // namespace spillway::kubernetes
