// What the ledger's port shows: the service while this ledger has the books, and else a 503. Each
// time that it gets them is a fresh start, with nothing left in memory from the last.
#pragma once

#include <future>

#include "adapters/mail/smtp.hpp"
#include "ledger/server/metrics.hpp"
#include "ledger/store/place.hpp"

namespace spillway::ledger {

class Front final : public http::Handler {
 public:
  struct Options {
    Settings settings;
    mail::Server mail;
    std::int64_t calls_per_second = limits::calls_per_second;
  };

  Front(Place& place, const Clock& clock, http::Server& server, Options options);
  ~Front() override;

  // It fails only for what no waiting would mend.
  Result<void> start();
  std::string metrics();  // On the server's thread.

  std::expected<http::Admission, http::Response> admit(http::Head head) override;
  http::Response refusal(int status, Error error) override;

 private:
  struct Term;

  Result<Books> open_books();
  void begin(Result<Books> books);
  void tick();

  Place& place_;
  const Clock& clock_;
  http::Server& server_;
  Options options_;
  CallCounts calls_;
  std::int64_t terms_ = 0;
  std::string obstacle_;  // As it was last logged.
  std::unique_ptr<Term> term_;
  std::future<Result<Books>> opening_;  // A database that is down must not hold up the 503s.
};

}  // namespace spillway::ledger
