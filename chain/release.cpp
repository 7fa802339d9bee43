#include "chain/release.hpp"

#include <fmt/format.h>

namespace spillway::chain {
namespace {

std::string_view release_of(const ModuleVersions& versions) {
  if (versions.settlement > 3 || versions.hpc > 3) return "v1.8.0 or later";
  if (versions.settlement == 3 || versions.hpc == 3) return "v1.7.0";
  return versions.hpc == 2 ? "v1.6.0" : "v1.5.0";
}

}  // namespace

Result<void> check_release(const ModuleVersions& versions) {
  if (versions.hpc == 1 && versions.settlement == 1) return {};
  if (versions.hpc == 0 || versions.settlement == 0) {
    return fail(Reason::not_offered, "the chain is not VirtEngine: it lacks x/hpc or x/settlement",
                "check its nodes' addresses");
  }
  return fail(Reason::not_offered,
              fmt::format("the chain runs VirtEngine {} (x/hpc {}, x/settlement {}), on which "
                          "Spillway's jobs would not be paid",
                          release_of(versions), versions.hpc, versions.settlement),
              "use a chain of v1.3.0, or a ledger");
}

}  // namespace spillway::chain
