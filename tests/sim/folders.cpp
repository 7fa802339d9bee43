#include "tests/sim/folders.hpp"

#include "daemon/job/token.hpp"

namespace spillway::sim {

bool Folders::would_fence(const ClaimQuery& query) {
  const auto found = folders_.find(query.folder.name);
  return found != folders_.end() && std::ranges::any_of(query.fence, [&](TaskIndex task) {
           return !found->second.claims[task].contains(0);
         });
}

Claims Folders::inspect(const ClaimQuery& query) {
  const auto found = folders_.find(query.folder.name);
  if (found == folders_.end()) return {.intact = false};
  auto& [owner, claims] = found->second;
  const auto job = world_.jobs.find(parse_token(owner)->digest);
  for (const TaskIndex task : query.fence) {
    if (claims[task].try_emplace(0, Claim{.task = task, .fenced = true}).second &&
        job != world_.jobs.end()) {
      world_.note("fences", "job " + job->second.id);
      job->second.tasks[task].fenced_at = world_.now();
    }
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
  if (found == folders_.end() || world_.workspace_full) return exit_claim_unwritable;
  auto& claims = found->second.claims[self.task];
  Claim first = self;
  first.restart = 0;
  const bool won_first = found->second.owner == self.token && claims.try_emplace(0, first).second;
  if (self.restart == 0) return won_first ? 0 : exit_claim_lost;
  const bool continues = claims.contains(0) && claims.at(0).token == self.token;
  return continues && claims.try_emplace(self.restart, self).second ? 0 : exit_claim_lost;
}

Claim* Folders::find(const std::string& folder, const Claim& self) {
  const auto found = folders_.find(folder);
  if (found == folders_.end()) return nullptr;
  auto& claims = found->second.claims[self.task];
  return claims.contains(self.restart) ? &claims.at(self.restart) : nullptr;
}

void Folders::leave_note(const std::string& folder, const Claim& self, ExitNote note) {
  if (Claim* claim = find(folder, self)) claim->note = note;
  touch(folder, self);
}

void Folders::touch(const std::string& folder, const Claim& self) {
  if (Claim* claim = find(folder, self)) claim->alive_at = world_.now();
}

void Folders::erase_claims(const std::string& folder, TaskIndex task) {
  folders_.at(folder).claims.erase(task);
}

void Folders::forge_time(const std::string& folder, const Claim& self, Timestamp made_at) {
  find(folder, self)->made_at = made_at;
}

}  // namespace spillway::sim
