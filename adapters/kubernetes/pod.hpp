#pragma once

#include "adapters/kubernetes/plan.hpp"

namespace spillway::kubernetes {

// Reads a Pod or a pod template: something with `metadata` and `spec`.
Pod read_pod(const Field& source, Identity identity, const Objects& objects);

// In seconds.
std::optional<std::int64_t> read_deadline(const Field& field);

// The smaller of two limits, where none is no limit.
std::optional<std::int64_t> sooner(std::optional<std::int64_t> one,
                                   std::optional<std::int64_t> other);

}  // namespace spillway::kubernetes
