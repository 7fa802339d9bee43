// Lets other threads reach the engine, which lives on the loop's.
#pragma once

#include <future>
#include <mutex>

#include "adapters/loop/loop.hpp"
#include "daemon/engine/engine.hpp"
#include "daemon/process/startup.hpp"

namespace spillway {

class EngineProxy {
 public:
  EngineProxy(Loop& loop, Engine& engine, Started& started)
      : loop_(loop), engine_(engine), started_(started) {}

  Result<AdminAnswer> answer(const AdminCommand& command);
  bool lease(const std::string& tenant, const PublicKey& key);
  Result<std::optional<JobAuthor>> author_of(const std::string& tenant, const std::string& folder);
  Result<JobAccess> access_to(const std::string& tenant, const std::string& folder);
  Result<void> audit(AuditEntry entry);

 private:
  template <class Work>
  std::invoke_result_t<Work> on_loop(Work work);
  Result<AdminAnswer> reload(const std::string& by);

  Loop& loop_;
  Engine& engine_;
  Started& started_;
  std::mutex reloading_;
};

}  // namespace spillway
