#include "adapters/workspace/quotas.hpp"

#include <fcntl.h>
#include <fmt/core.h>

#include <sys/stat.h>
#include <sys/statvfs.h>
#include <functional>
#include "adapters/files/tree.hpp"
#include "adapters/workspace/uploads.hpp"
#include "core/base/byte_sizes.hpp"
#include "core/base/input_limits.hpp"

namespace spillway::workspace {
namespace {

using std::chrono::steady_clock;

constexpr Seconds count_lifetime{60};
constexpr Seconds counting_time_max{120};
constexpr const char* over_mark = "over-quota";
constexpr std::int64_t bytes_max = std::int64_t{1} << 61;  // Sparse files can claim any size.

// A younger upload may be about to be unpacked.
constexpr std::chrono::hours upload_grace{1};

// A tenant's own folder may show a limit of its own, so this looks at the one above it.
Volume volume_at(const std::string& folder) {
  struct statvfs status{};
  if (statvfs(folder.c_str(), &status) != 0) return {};
  const auto sane = [](std::uint64_t count, std::uint64_t unit = 1) {
    return static_cast<std::int64_t>(std::min(count, bytes_max / std::max<std::uint64_t>(unit, 1)) *
                                     unit);
  };
  return {sane(status.f_blocks, status.f_frsize), sane(status.f_bavail, status.f_frsize),
          sane(status.f_files), sane(status.f_favail)};
}

// The holes of a large sparse file take no room, and must not end its job.
std::int64_t size_on_disk(const FileEntry& entry, const Folder& parent) {
  constexpr std::int64_t large = 64 * limits::mib;
  constexpr std::int64_t block_bytes = 512;
  struct stat status{};
  if (entry.size < large || fstatat(parent.fd(), split_last(entry.path.data).second.c_str(),
                                    &status, AT_SYMLINK_NOFOLLOW) != 0)
    return entry.size;
  return std::min(entry.size, status.st_blocks * block_bytes);
}

struct Tally {
  steady_clock::time_point deadline;
  std::int64_t bytes = 0;
  std::int64_t files = 0;
  bool has_closed_folder = false;

  bool add(const FileEntry& entry, const Folder& parent) {
    bytes += std::min(weight_of(size_on_disk(entry, parent)), bytes_max - bytes);
    ++files;
    has_closed_folder |= entry.closed && entry.kind == FileKind::folder;
    return steady_clock::now() < deadline;
  }

  Result<void> add_all(const Folder& root, std::string_view except) {
    Result<void> inner;
    const auto outer =
        walk_tree(root, {.recursive = false}, [&](const FileEntry& entry, const Folder&) {
          const bool is_folder = entry.kind == FileKind::folder;
          if (is_folder && entry.path.data == except) return true;
          add(entry, root);
          if (const auto folder =
                  is_folder && !entry.closed ? root.enter(entry.path.data) : fail(Error{}))
            inner = walk_tree(*folder, {}, std::bind_front(&Tally::add, this));
          return inner && steady_clock::now() < deadline;
        });
    return inner ? outer : inner;
  }
};

std::unexpected<Error> no_room(Area area, const Occupancy& now, std::int64_t wanted) {
  return fail(Reason::too_large,
              fmt::format("the {} folder at the site holds {}{}, and its quota is {}",
                          name_of(area), format_bytes(now.used),
                          wanted > 0 ? fmt::format(" and needs {} more", format_bytes(wanted)) : "",
                          format_bytes(now.quota)),
              area == Area::home
                  ? "make room with `spillway files rm`"
                  : "remove ended jobs' folders with `spillway files rm --job`; uploads "
                    "make way an hour after their last use");
}

}  // namespace

Space Quotas::volumes() const {
  const WorkspaceSettings& settings = tenant_folders_.settings;
  return {volume_at(settings.dir),
          volume_at(settings.home_dir.empty() ? settings.dir : settings.home_dir)};
}

Result<Occupancy> Quotas::measure(Area area, Seconds time_max) {
  const bool is_home = area == Area::home;
  const auto& terms = tenant_folders_.terms;
  const auto root = is_home ? tenant_folders_.home(TenantFolders::Missing::fail)
                            : tenant_folders_.scratch(TenantFolders::Missing::fail);
  Tally tally{.deadline = steady_clock::now() + time_max};
  const bool holds_home = !is_home && tenant_folders_.settings.home_dir.empty();
  const auto walked = root ? tally.add_all(*root, holds_home ? "home" : "") : fail(root.error());
  if (!walked && walked.error().reason != Reason::not_found) return fail(walked.error());

  Occupancy found{tally.bytes, is_home ? terms.home_quota : terms.scratch_quota};
  // Quotas may add up to more than there is.
  if (const Volume volume = is_home ? volumes().home : volumes().scratch; volume.is_nearly_full()) {
    found.quota = std::min(found.quota, volume.bytes / 3);
    found.used = std::max(found.used, volume.share_of(tally.files));
  }
  counts_[area] = {found, steady_clock::now() + count_lifetime, tally.has_closed_folder};
  return found;
}

Result<Space> Quotas::count() {
  const auto scratch = tenant_folders_.scratch(TenantFolders::Missing::fail);
  const auto within = scratch ? review(*scratch, counting_time_max) : fail(scratch.error());
  if (!within && within.error().reason != Reason::too_large) return fail(within.error());
  Space space = volumes();
  if (!within) space.excess = within.error();
  space.headroom = bytes_max;
  for (const auto& [area, counted] : counts_) {
    space.headroom = std::min(space.headroom, counted.occupancy.quota - counted.occupancy.used);
    space.has_closed_folder |= counted.has_closed_folder;
  }
  return space;
}

Result<void> Quotas::check_room(Area area, std::int64_t bytes) {
  const Count& count = counts_[area];
  const auto fits = [&] { return bytes <= count.occupancy.quota - count.occupancy.used; };
  if (steady_clock::now() < count.good_until && fits()) return {};
  if (auto now = measure(area); !now) return fail(now.error());
  if (!fits() && area == Area::scratch) {
    if (const auto scratch = tenant_folders_.scratch(TenantFolders::Missing::fail)) {
      if (auto dropped = drop_uploads(*scratch, upload_grace); !dropped) return dropped;
    }
    if (auto now = measure(area); !now) return fail(now.error());
  }
  return fits() ? Result<void>{} : no_room(area, count.occupancy, bytes);
}

Result<void> Quotas::take_room(Area area, std::int64_t bytes) {
  auto room = check_room(area, bytes);
  if (room) counts_[area].occupancy.used += bytes;
  return room;
}

Result<void> Quotas::review(const Folder& scratch, Seconds time_max) {
  for (const Area area : {Area::home, Area::scratch}) {
    const auto now = measure(area, time_max);
    if (!now) return fail(now.error());
    if (now->used <= now->quota) continue;
    auto room = check_room(area, 0);
    if (room) continue;
    if (room.error().reason == Reason::too_large) symlinkat("1", scratch.fd(), over_mark);
    return room;
  }
  unlinkat(scratch.fd(), over_mark, 0);
  return {};
}

Result<void> Quotas::allow_jobs(const Folder& scratch) {
  return scratch.read_link(over_mark) ? review(scratch, Seconds{5}) : Result<void>{};
}

}  // namespace spillway::workspace
