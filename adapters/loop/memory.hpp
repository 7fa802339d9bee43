#pragma once

#include <malloc.h>

#include "core/base/input_limits.hpp"

namespace spillway {

// Left to itself, malloc learns from the first large script to keep such blocks for good, and yet
// gives a file's chunks back so soon that each must be faulted in anew. Call it before any thread
// exists.
inline void tune_allocator() {
  // NOLINTBEGIN(concurrency-mt-unsafe)
  mallopt(M_MMAP_THRESHOLD, 3 * limits::mib);  // A chunk stays below it.
  mallopt(M_TRIM_THRESHOLD, 12 * limits::mib);
  // NOLINTEND(concurrency-mt-unsafe)
}

}  // namespace spillway
