// Serves what tenants ask of their running jobs: signals, measures and streams. It runs on the file
// service's loop, which has checked who asks.
#pragma once

#include <list>

#include "adapters/loop/loop.hpp"
#include "daemon/files/file_service.hpp"
#include "daemon/inside/stream.hpp"
#include "daemon/journal/journal.hpp"

namespace spillway {

class JobCalls {
 public:
  // The engine's side, which any thread may call.
  struct Engine {
    std::function<std::shared_ptr<const Site>()> site;
    std::function<Result<JobAccess>(const std::string& tenant, const std::string& folder)>
        access_to;
    std::function<Result<void>(AuditEntry)> audit;
  };

  JobCalls(Engine engine, Loop& loop, const Clock& clock, Scheduler& scheduler, StreamPorts ports)
      : engine_(std::move(engine)),
        loop_(loop),
        clock_(clock),
        scheduler_(scheduler),
        ports_(std::move(ports)) {}
  ~JobCalls();

  void run(const JobCaller& caller, const JobCall& call, const Reply<JobAnswer>& reply);

  // Ends the streams that may not go on. Call it about once a second.
  void review();

 private:
  struct OpenStream {
    JobCaller caller;
    std::string job;
    std::string what;
    std::size_t slot = 0;
    PublicKey pinned;  // The tenant's key when it opened.
    Ticks opened_at;
    std::unique_ptr<SiteStream> stream;
  };

  void signal(const JobCaller& caller, const JobAccess& job, const JobCall& call,
              const Reply<JobAnswer>& reply);
  void measure(JobAccess job, const Reply<JobAnswer>& reply);
  Result<void> open_stream(const JobCaller& caller, JobAccess job, const JobCall& call,
                           const Reply<JobAnswer>& reply);
  [[nodiscard]] bool may_go_on(const OpenStream& open, const Site& site) const;
  Result<void> audit(const char* event, const JobCaller& caller, const std::string& job,
                     std::string detail) const;

  Engine engine_;
  Loop& loop_;
  const Clock& clock_;
  Scheduler& scheduler_;
  StreamPorts ports_;
  std::list<OpenStream> streams_;
};

}  // namespace spillway
