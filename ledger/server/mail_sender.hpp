// Takes the books' messages to the mail server on a thread of its own, so that no call waits for
// it.
#pragma once

#include <future>

#include "adapters/mail/smtp.hpp"
#include "ledger/books/books.hpp"

namespace spillway::ledger {

class MailSender {
 public:
  MailSender(Books& books, const Clock& clock, mail::Server server)
      : books_(books), clock_(clock), server_(std::move(server)) {}
  MailSender(const MailSender&) = delete;
  ~MailSender();

  void tick();  // On the books' thread, a few times a second.

 private:
  using Outcomes = std::vector<std::pair<std::int64_t, Result<void>>>;  // By a message's number.

  [[nodiscard]] Outcomes deliver(const std::vector<Message>& messages) const;
  void take(Outcomes outcomes);
  bool write_down();

  Books& books_;
  const Clock& clock_;
  mail::Server server_;
  std::atomic<bool> closing_ = false;
  std::future<Outcomes> under_way_;
  Outcomes unwritten_;  // Nothing is sent meanwhile, or a full disk would repeat these for ever.
  Seconds pause_{};
  Ticks next_at_{};
};

}  // namespace spillway::ledger
