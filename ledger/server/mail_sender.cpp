#include "ledger/server/mail_sender.hpp"

#include <algorithm>

#include "adapters/log/log.hpp"

namespace spillway::ledger {
namespace {

constexpr Seconds pause_max{60};

bool is_outage(const Result<void>& sent) {
  return !sent && sent.error().reason == Reason::unavailable;
}

}  // namespace

MailSender::~MailSender() {
  closing_ = true;
  if (under_way_.valid()) take(under_way_.get());
  write_down();
}

MailSender::Outcomes MailSender::deliver(const std::vector<Message>& messages) const {
  Outcomes outcomes;
  for (const Message& each : messages) {
    outcomes.emplace_back(
        each.number,
        mail::send(server_, {each.address, each.subject, each.body, each.mark, each.made_at},
                   closing_));
    if (is_outage(outcomes.back().second)) break;
  }
  return outcomes;
}

void MailSender::take(Outcomes outcomes) {
  const bool was_out = pause_ > Seconds{};
  if (const Result<void>& last = outcomes.back().second; is_outage(last)) {
    if (!was_out && !closing_) log::warn("mail waits for its server: {}", last.error().cause);
    pause_ = std::clamp(2 * pause_, Seconds{1}, pause_max);
    outcomes.pop_back();
  } else {
    if (was_out) log::info("the mail server answers again");
    pause_ = {};
  }
  next_at_ = clock_.ticks() + pause_;
  for (const auto& [number, sent] : outcomes) {
    if (!sent) log::warn("message {} was refused for now: {}", number, sent.error().cause);
  }
  unwritten_ = std::move(outcomes);
}

bool MailSender::write_down() {
  if (unwritten_.empty()) return true;
  bool all = true;
  const auto committed = books_.together([&] {
    for (const auto& [number, sent] : unwritten_)
      all &= (sent ? books_.note_sent(number) : books_.note_refused(number)).has_value();
  });
  if (all && committed) unwritten_.clear();
  return unwritten_.empty();
}

void MailSender::tick() {
  if (under_way_.valid()) {
    if (under_way_.wait_for(Seconds{}) != std::future_status::ready) return;
    take(under_way_.get());
  }
  if (!write_down() || clock_.ticks() < next_at_) return;
  auto due = books_.due_messages();
  if (!due || due->empty()) return;
  under_way_ = std::async(std::launch::async,
                          [this, messages = std::move(*due)] { return deliver(messages); });
}

}  // namespace spillway::ledger
