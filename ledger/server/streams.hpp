// Joins the two ends of each stream into a job, and passes their bytes on. It cannot read them, and
// holds one buffer for each direction, so a stalled reader slows only its own stream.
#pragma once

#include <map>
#include <memory>

#include "adapters/http/websocket.hpp"
#include "ledger/books/books.hpp"

namespace spillway::ledger {

struct StreamEnd {
  Party party;  // The job's tenant, one of its members, or its site.
  std::string job;
  std::string tenant;
  std::string name;
};

class Streams {
 public:
  Streams(Books& books, const Clock& clock) : books_(books), clock_(clock) {}

  [[nodiscard]] Result<void> check_room(const StreamEnd& end) const;
  void add(const StreamEnd& end, const std::shared_ptr<http::WebSocket>& socket);

  // Ends those whose job or key has ended, or whose end has fallen silent. Call it once a second.
  void sweep();
  void close_all();

 private:
  struct Stream;
  [[nodiscard]] std::string why_over(const Stream& stream) const;

  Books& books_;
  const Clock& clock_;
  std::map<std::pair<std::string, std::string>, std::shared_ptr<Stream>>
      streams_;  // By job and name.
};

}  // namespace spillway::ledger
