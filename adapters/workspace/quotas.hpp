// Keeps what Spillway writes for a tenant within its quotas, and measures what its jobs write.
#pragma once

#include "adapters/workspace/tenant_folders.hpp"
#include "core/transfer/file_call.hpp"
#include "core/transfer/space.hpp"

namespace spillway::workspace {

enum class Area { home, scratch };
constexpr auto names_of(Area) { return words("home", "scratch"); }

class Quotas {
 public:
  explicit Quotas(const TenantFolders& tenant_folders) : tenant_folders_(tenant_folders) {}

  // What takes longer than `time_max` to walk is counted only in part. On a file system that
  // is nearly full, the quota is at most a third of it.
  Result<Occupancy> measure(Area area, Seconds time_max = Seconds{10});

  // These are `too_large` if the bytes do not fit, even with old uploads removed.
  Result<void> check_room(Area area, std::int64_t bytes);
  Result<void> take_room(Area area, std::int64_t bytes);

  // `review` measures both areas and leaves a mark if one is over. Only then does `allow_jobs`
  // measure again, so a tenant within its quotas waits for no walk.
  Result<void> review(const Folder& scratch, Seconds time_max);
  Result<void> allow_jobs(const Folder& scratch);

  [[nodiscard]] Space volumes() const;
  Result<Space> count();  // Reviews, too.

 private:
  struct Count {
    Occupancy occupancy;
    std::chrono::steady_clock::time_point good_until;
    bool has_closed_folder = false;
  };

  const TenantFolders& tenant_folders_;
  std::map<Area, Count> counts_;
};

}  // namespace spillway::workspace
