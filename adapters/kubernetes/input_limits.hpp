// Bounds on a manifest. What it becomes is also held to core/base/input_limits.hpp.
#pragma once

#include "core/base/input_limits.hpp"

namespace spillway::kubernetes {

inline constexpr std::size_t manifest_bytes_max = 2 * limits::mib;
inline constexpr std::size_t objects_max = 1000;  // Also the documents, empty ones included.
inline constexpr std::size_t depth_max = 64;

// Of [ { and , anywhere: yaml-cpp queues a whole bracket's tokens before we can count its values.
inline constexpr std::size_t punctuation_max = 200'000;

// In all documents together, with every alias written out.
inline constexpr std::size_t values_max = 200'000;
inline constexpr std::size_t expanded_bytes_max = 8 * limits::mib;

inline constexpr std::size_t quantity_bytes_max = 64;
inline constexpr std::size_t name_bytes_max = 253;

inline constexpr std::size_t roles_max = 256;      // Pod templates in one job.
inline constexpr std::size_t containers_max = 64;  // In each of a pod's two lists.
inline constexpr std::size_t ports_max = 64;       // Of a pod.
inline constexpr std::size_t volumes_max = 64;     // Of a pod, and mounts of a container.
inline constexpr std::size_t files_max = 1000;     // In one volume.
inline constexpr std::size_t words_max = 10'000;   // In `command`, and in `args`.
inline constexpr std::int64_t retries_max = 1000;  // A higher backoffLimit counts as this.
inline constexpr std::size_t notices_max = 50;

// All variables, arguments and files, once each $(NAME) and ConfigMap is filled in.
inline constexpr std::size_t filled_bytes_max = limits::script_bytes;

}  // namespace spillway::kubernetes
