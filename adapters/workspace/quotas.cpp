#include "adapters/workspace/quotas.hpp"

#include <fcntl.h>
#include <fmt/core.h>

#include "adapters/files/tree.hpp"
#include "adapters/workspace/uploads.hpp"

namespace spillway::workspace {
namespace {

using std::chrono::steady_clock;

constexpr Seconds count_lifetime{60};
constexpr const char* over_mark = "over-quota";
constexpr std::int64_t bytes_max = std::int64_t{1} << 61;  // Sparse files can claim any size.

// A younger upload may be about to be unpacked.
constexpr std::chrono::hours upload_grace{1};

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

Result<Occupancy> Quotas::measure(Area area, Seconds time_max) {
  const bool is_home = area == Area::home;
  const auto& terms = premises_.terms;
  Occupancy found{.quota = is_home ? terms.home_quota : terms.scratch_quota};
  const auto root = is_home ? premises_.home(Premises::Missing::fail)
                            : premises_.scratch(Premises::Missing::fail);
  const auto deadline = steady_clock::now() + time_max;
  for (const char* part : is_home ? std::vector{""} : std::vector{"jobs", "uploads"}) {
    const auto folder = root ? root->enter_path(part) : fail(root.error());
    const auto walked =
        folder ? walk_tree(*folder, {},
                           [&](const FileEntry& entry, const Folder&) {
                             found.used += std::min(weight_of(entry.size), bytes_max - found.used);
                             return steady_clock::now() < deadline;
                           })
               : fail(folder.error());
    if (!walked && walked.error().reason != Reason::not_found) return fail(walked.error());
  }
  counts_[area] = {found, steady_clock::now() + count_lifetime};
  return found;
}

Result<void> Quotas::check_room(Area area, std::int64_t bytes) {
  const Count& count = counts_[area];
  const auto fits = [&] { return bytes <= count.occupancy.quota - count.occupancy.used; };
  if (steady_clock::now() < count.good_until && fits()) return {};
  if (auto now = measure(area); !now) return fail(now.error());
  if (!fits() && area == Area::scratch) {
    if (const auto scratch = premises_.scratch(Premises::Missing::fail)) {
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
