// How much of a node a pod takes.
#pragma once

#include "adapters/kubernetes/plan.hpp"

namespace spillway::kubernetes {

// Also deals the GPUs out among `containers`, of which `fields` has the manifest's own.
Size read_size(const Field& spec, std::span<const Field> fields,
               std::span<PodContainer> containers);

// The larger of each resource, since all nodes of one allocation are alike.
Size larger(Size size, const Size& other);

std::int64_t cpus_in(Quantity amount, const Field& where);
std::int64_t mebibytes_in(Quantity amount, const Field& where);

}  // namespace spillway::kubernetes
