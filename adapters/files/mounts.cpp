#include "adapters/files/mounts.hpp"

#include <mntent.h>

#include <algorithm>
#include <filesystem>
#include <memory>
#include <vector>

#include "core/base/input_limits.hpp"
#include "core/base/names.hpp"

namespace spillway {

std::optional<std::string> network_file_system(const std::string& path,
                                               const std::string& mount_table) {
  constexpr auto remote = words("nfs", "nfs4", "cifs", "smb3", "lustre", "gpfs", "beegfs", "ceph",
                                "ceph-fuse", "afs", "panfs", "wekafs", "glusterfs", "pvfs2", "daos",
                                "gfs2", "ocfs2", "sshfs", "juicefs", "s3fs", "rclone", "gcsfuse");
  std::error_code ignored;
  const std::string real = std::filesystem::weakly_canonical(path, ignored).string() + "/";
  const std::unique_ptr<FILE, int (*)(FILE*)> table{setmntent(mount_table.c_str(), "r"), endmntent};
  std::vector<char> line(64 * limits::kib);
  std::string type;
  std::size_t longest = 0;
  for (mntent entry{};
       table && getmntent_r(table.get(), &entry, line.data(), static_cast<int>(line.size()));) {
    std::string point = entry.mnt_dir;
    if (!point.ends_with('/')) point += '/';
    if (!real.starts_with(point) || point.size() < longest) continue;
    longest = point.size();
    type = entry.mnt_type;
  }
  if (type.starts_with("fuse.")) type.erase(0, type.find('.') + 1);
  return std::ranges::count(remote, type) > 0 ? std::optional{type} : std::nullopt;
}

}  // namespace spillway
