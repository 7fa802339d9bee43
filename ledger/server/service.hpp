// Serves the books over HTTP, on the server's one thread. The parties take turns, so a flood of
// calls delays only its own. A turn's writes share a commit and are answered after it. A long poll
// waits until its topic has news.
#pragma once

#include <deque>
#include <map>
#include <memory>
#include <set>
#include <string>
#include <vector>

#include "ledger/server/authenticator.hpp"
#include "ledger/server/routes.hpp"
#include "ledger/server/throttle.hpp"

namespace spillway::ledger {

http::Response not_serving();

class Service final : public http::Handler {
 public:
  static constexpr Millis tick_period{250};  // How exactly a long poll keeps its deadline.

  Service(Books& books, const Clock& clock, http::Server& server,
          std::int64_t calls_per_second = limits::calls_per_second);
  Service(const Service&) = delete;
  ~Service() override;

  void tick();
  void
  turn_away();  // Answers the calls that wait, since it is about to end while the server goes on.

  std::expected<http::Admission, http::Response> admit(http::Head head) override;
  http::Response refusal(int status, Error error) override;

 private:
  struct Pending {
    const Route* route = nullptr;
    ApiCall call;
    Ticks deadline;  // Of a long poll.
    std::shared_ptr<http::Exchange> exchange;
  };

  void arrive(Pending pending);
  void read(Pending pending);
  void take_turns_soon();
  void take_turns();
  void commit(std::vector<Pending> writes);
  void wake_long_polls();
  void sweep();
  void respond(const Pending& pending, Result<Answer> answer);
  http::Response response_to(Problem problem);
  void log_trouble(const Error& error);
  [[nodiscard]] Info info() const;

  Books& books_;
  const Clock& clock_;
  http::Server& server_;
  Authenticator authenticator_;
  Relay relay_;
  Streams streams_;
  Throttle throttle_;
  // The limit on connections bounds both.
  std::map<std::string, std::deque<Pending>> queues_;  // By party.
  std::multimap<std::string, Pending> long_polls_;
  std::set<std::string> news_;
  std::optional<Ticks> trouble_logged_at_;
  std::int64_t ticks_ = 0;
  std::shared_ptr<bool> life_ =
      std::make_shared<bool>();  // The server can call back after its end.
};

}  // namespace spillway::ledger
