// The site's part of one stream, on a thread of its own. It starts a step in the job, which calls
// back, and then passes bytes between that and the market. Only the step can read them.
#pragma once

#include <atomic>
#include <thread>

#include "adapters/process/launcher.hpp"
#include "core/base/reply.hpp"
#include "core/transfer/job_call.hpp"
#include "daemon/files/job_access.hpp"

namespace spillway {

// These block, and any thread may call them.
struct StreamPorts {
  std::function<Result<Child>(const std::string& user, std::size_t slot, const LiveRun& run)>
      start_step;
  // What it returns carries a socket's bytes until the stream ends or `abort` is set.
  using Carry = std::function<void(int socket, const std::atomic<bool>& abort)>;
  std::function<Result<Carry>(const std::string& job, const std::string& name)> join;
};

class SiteStream {
 public:
  struct Plan {
    JobAccess job;
    std::size_t slot = 0;  // Among its tenant's streams.
    std::string name;
    StreamOrder order;
  };

  // `opened` is called once, on the stream's thread.
  SiteStream(const StreamPorts& ports, Plan plan, Reply<void> opened);
  ~SiteStream() { end(); }

  void end() { abort_ = true; }
  [[nodiscard]] bool has_ended() const { return has_ended_; }

 private:
  void run(const StreamPorts& ports, Plan& plan, const Reply<void>& opened) const;
  [[nodiscard]] Result<Fd> await_step(const Fd& listener, const Child& step,
                                      const std::string& password) const;

  std::atomic<bool> abort_ = false;
  std::atomic<bool> has_ended_ = false;
  std::jthread thread_;
};

}  // namespace spillway
