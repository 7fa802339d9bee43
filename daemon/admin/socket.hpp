// The daemon's admin socket, in its state folder. Whoever may enter that folder may use it. A call
// is one connection: the command, the end of the input, then the answer.
#pragma once

#include <functional>
#include <memory>
#include <string>
#include <thread>

#include "adapters/files/files.hpp"
#include "daemon/admin/status.hpp"

namespace spillway {

class AdminServer {
 public:
  // Called on the server's own thread, for one caller at a time.
  struct Handlers {
    std::function<Result<SiteStatus>()> status;
  };

  // The caller holds the folder's lock, so a socket that is there already is a dead daemon's.
  static Result<std::unique_ptr<AdminServer>> start(const std::string& state_dir,
                                                    Handlers handlers);
  AdminServer(Fd listener, Handlers handlers);
  ~AdminServer();

 private:
  void serve() const;

  Fd listener_;
  Handlers handlers_;
  std::jthread thread_;
};

Result<SiteStatus> ask_status(const std::string& state_dir);

}  // namespace spillway
