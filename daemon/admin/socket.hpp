// The daemon's admin socket, in its state folder. Whoever may enter that folder may use it. A call
// is one connection: the command, the end of the input, then the answer.
#pragma once

#include <functional>
#include <memory>
#include <string>
#include <thread>

#include "adapters/files/files.hpp"
#include "daemon/admin/command.hpp"

namespace spillway {

class AdminServer {
 public:
  // Called on the server's own thread, for one caller at a time.
  using Handler = std::function<Result<AdminAnswer>(const AdminCommand&)>;

  // The caller holds the folder's lock, so a socket that is there already is a dead daemon's.
  static Result<std::unique_ptr<AdminServer>> start(const std::string& state_dir, Handler handler);
  AdminServer(Fd listener, Handler handler);
  ~AdminServer();

 private:
  void serve() const;

  Fd listener_;
  Handler handler_;
  std::jthread thread_;
};

Result<AdminAnswer> ask_daemon(const std::string& state_dir, const AdminCommand& command);

}  // namespace spillway
