#include "core/transfer/space.hpp"

#include <algorithm>

#include <utility>
#include "core/base/input_limits.hpp"

namespace spillway {

bool Volume::is_full() const {
  return bytes > 0 && (std::cmp_less(free_bytes, limits::mib) || (files > 0 && free_files == 0));
}

bool Volume::is_nearly_full() const { return room() < bytes / 20; }

std::int64_t Volume::room() const {
  return files > 0 ? std::min(free_bytes, share_of(free_files)) : free_bytes;
}

std::int64_t Volume::share_of(std::int64_t count_of_files) const {
  __extension__ using Wide = __int128;
  return files > 0
             ? static_cast<std::int64_t>(Wide{bytes} * std::min(count_of_files, files) / files)
             : 0;
}

static void describe(Json& json, Volume& volume) {
  json.field("bytes", volume.bytes);
  json.field("free_bytes", volume.free_bytes);
  json.field("files", volume.files);
  json.field("free_files", volume.free_files);
  if (std::min({volume.bytes, volume.free_bytes, volume.files, volume.free_files}) < 0)
    json.refuse("is negative");
}

void describe(Json& json, Space& space) {
  json.field("scratch", space.scratch);
  json.field("home", space.home);
  json.field("headroom", space.headroom);
  json.sparse("excess", space.excess);
  json.sparse("has_closed_folder", space.has_closed_folder);
  json.sparse("absence", space.absence);
}

}  // namespace spillway
