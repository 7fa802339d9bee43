// The shared file system: each job's claims, as the wrapper, the daemon and a script use them.
#pragma once

#include <set>

#include "core/ports/workspace.hpp"
#include "tests/sim/world.hpp"

namespace spillway::sim {

class Folders {
 public:
  explicit Folders(World& world) : world_(world) {}

  void prepare(const std::string& folder, const std::string& token) {
    folders_[folder].owner = token;
  }
  bool would_fence(const ClaimQuery& query);
  Claims inspect(const ClaimQuery& query);

  // What wrapper.sh does before the script: 0 if the run may go on, else its exit code.
  std::int64_t claim(const std::string& folder, Claim self);
  void leave_note(const std::string& folder, const Claim& self, ExitNote note);
  void touch(const std::string& folder, const Claim& self);

  void erase(const std::string& folder) { folders_.erase(folder); }
  void erase_claims(const std::string& folder, TaskIndex task);
  void forge_time(const std::string& folder, const Claim& self, Timestamp made_at);

  std::map<std::string, std::set<std::string>> pages;  // Of inputs, by folder.

 private:
  struct Folder {
    std::string owner;
    std::map<TaskIndex, std::map<std::int64_t, Claim>> claims;  // Then by restart count.
  };

  Claim* find(const std::string& folder, const Claim& self);

  World& world_;
  std::map<std::string, Folder> folders_;
};

}  // namespace spillway::sim
