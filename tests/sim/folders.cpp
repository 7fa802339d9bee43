#include "tests/sim/folders.hpp"

namespace spillway::sim {

Claims Folders::inspect(const ClaimQuery& query) {
  const auto found = folders_.find(query.folder.name);
  if (found == folders_.end()) return {.intact = false};
  auto& claims = found->second.claims;
  for (const TaskIndex task : query.fence) {
    claims[task].try_emplace(0, Claim{.task = task, .fenced = true});
  }
  Claims answer;
  for (const TaskIndex task : query.tasks) {
    if (!claims[task].empty()) answer.claims.push_back(claims[task].rbegin()->second);
  }
  return answer;
}

std::int64_t Folders::claim(const std::string& folder, Claim self) {
  self.made_at = world_.now();
  const auto found = folders_.find(folder);
  if (found == folders_.end() || full) return exit_claim_unwritable;
  auto& claims = found->second.claims[self.task];
  if (world_.mutant == Mutant::no_claims) {
    claims[self.restart] = self;
    return 0;
  }
  Claim first = self;
  first.restart = 0;
  const bool won_first = found->second.owner == self.token && claims.try_emplace(0, first).second;
  if (self.restart == 0) return won_first ? 0 : exit_claim_lost;
  const bool continues = claims.contains(0) && claims.at(0).token == self.token;
  return continues && claims.try_emplace(self.restart, self).second ? 0 : exit_claim_lost;
}

void Folders::leave_note(const std::string& folder, const Claim& self, ExitNote note) {
  const auto found = folders_.find(folder);
  if (found == folders_.end()) return;
  auto& claims = found->second.claims[self.task];
  if (claims.contains(self.restart)) claims.at(self.restart).note = note;
  touch(folder, self);
}

void Folders::touch(const std::string& folder, const Claim& self) {
  const auto found = folders_.find(folder);
  if (found == folders_.end()) return;
  auto& claims = found->second.claims[self.task];
  if (claims.contains(self.restart)) claims.at(self.restart).alive_at = world_.now();
}

}  // namespace spillway::sim
