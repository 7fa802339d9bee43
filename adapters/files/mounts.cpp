#include "adapters/files/mounts.hpp"

#include <mntent.h>

#include <algorithm>
#include <filesystem>
#include <memory>
#include <vector>

#include "core/base/input_limits.hpp"
#include "core/base/names.hpp"

namespace spillway {

std::optional<Mount> mount_of(const std::string& path, const std::string& mount_table) {
  std::error_code ignored;
  std::string real = std::filesystem::weakly_canonical(path, ignored);
  if (real.ends_with('/')) real.pop_back();
  const std::unique_ptr<FILE, int (*)(FILE*)> table{setmntent(mount_table.c_str(), "r"), endmntent};
  std::vector<char> line(64 * limits::kib);
  std::optional<Mount> found;
  for (mntent entry{};
       table && getmntent_r(table.get(), &entry, line.data(), static_cast<int>(line.size()));) {
    std::string point = entry.mnt_dir;
    if (point.ends_with('/')) point.pop_back();
    if (!(real + "/").starts_with(point + "/") || (found && point.size() < found->point.size()))
      continue;
    found = {entry.mnt_fsname, point, entry.mnt_type, entry.mnt_opts, real.substr(point.size())};
  }
  return found;
}

std::optional<std::string> network_file_system(const std::string& path,
                                               const std::string& mount_table) {
  constexpr auto remote = words("nfs", "nfs4", "cifs", "smb3", "lustre", "gpfs", "beegfs", "ceph",
                                "ceph-fuse", "afs", "panfs", "wekafs", "glusterfs", "pvfs2", "daos",
                                "gfs2", "ocfs2", "sshfs", "juicefs", "s3fs", "rclone", "gcsfuse");
  std::string type = mount_of(path, mount_table).value_or(Mount{}).type;
  if (type.starts_with("fuse.")) type.erase(0, type.find('.') + 1);
  return std::ranges::count(remote, type) > 0 ? std::optional{type} : std::nullopt;
}

}  // namespace spillway
