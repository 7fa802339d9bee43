// How full the site's file systems are, and how much of them one tenant holds.
#pragma once

#include <cstdint>
#include <optional>

#include "core/base/json.hpp"

namespace spillway {

struct Volume {
  std::int64_t bytes = 0;
  std::int64_t free_bytes = 0;
  std::int64_t files = 0;  // 0 where their number has no limit.
  std::int64_t free_files = 0;

  [[nodiscard]] bool is_full() const;
  [[nodiscard]] bool is_nearly_full() const;
  // What is free, with the files that can still be made counted as their share of the bytes.
  [[nodiscard]] std::int64_t room() const;
  [[nodiscard]] std::int64_t share_of(std::int64_t count_of_files) const;
};

struct Space {
  Volume scratch;
  Volume home;
  // If the tenant's files were counted: how much more it may write, or else which quota it is over.
  std::int64_t headroom = 0;
  std::optional<Error> excess;
  bool has_closed_folder = false;  // So it may hold more than was counted.
  std::optional<Error> absence;    // The workspace is not there, so the rest says nothing.
};
void describe(Json& json, Space& space);

}  // namespace spillway
