#include "adapters/files/keys.hpp"

#include <fmt/format.h>

#include "core/base/input_limits.hpp"
#include "core/base/text.hpp"
#include "core/crypto/handover.hpp"

namespace spillway {

Result<std::vector<std::string>> read_handovers(const std::string& key_path,
                                                const PublicKey& present) {
  const std::string path = key_path + ".handovers";
  std::vector<std::string> handovers;
  if (access(path.c_str(), F_OK) != 0) return handovers;
  const auto text = read_file(path, limits::handovers * limits::kib);
  if (!text) return fail(text.error());
  for (const std::string_view line : split_at(without_bom(*text), '\n')) {
    if (trimmed(line).empty()) continue;
    const auto handover = open_handover(trimmed(line));
    if (!handover)
      return fail(Reason::invalid, fmt::format("in {}, {}", path, handover.error().cause),
                  "restore the file from a backup");
    if (handover->from == present) break;
    handovers.emplace_back(trimmed(line));
  }
  return handovers;
}

}  // namespace spillway
