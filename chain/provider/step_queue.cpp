#include "chain/provider/step_queue.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <ranges>

#include "adapters/log/log.hpp"

namespace spillway::chain {
namespace {

constexpr std::size_t transaction_bytes =
    128 * limits::kib;  // It ends with the step that passes this.
constexpr int trials_per_round = 16;
constexpr Millis pause_min{2000};
constexpr Millis pause_max{300'000};
constexpr std::int64_t hindrances_tolerated = 3;
constexpr std::size_t problems_shown = 8;

}  // namespace

StepQueue::StepQueue(Shared& shared, Nodes& nodes, const ProviderSettings& settings,
                     const Clock& clock)
    : shared_(shared),
      nodes_(nodes),
      clock_(clock),
      sender_(settings.key, settings.network.chain_id, settings.fees),
      max_gas_(settings.fees.max_gas) {}

bool StepQueue::set_aside(const std::string& subject) const {
  const auto found = refusals_.find(subject);
  return found != refusals_.end() && clock_.ticks() < found->second.until;
}

void StepQueue::note_refusal(const std::string& subject, const std::string& why) {
  Refusal& refusal = refusals_[subject];
  if (refusal.why.empty())
    log::warn("the chain refuses {}, which will be tried again: {}", subject, why);
  refusal.why = why;
  refusal.pause = std::clamp(refusal.pause * 2, pause_min, pause_max);
  refusal.until = clock_.ticks() + refusal.pause;
}

void StepQueue::forget_refusals(const std::function<bool(const std::string&)>& is_done) {
  std::erase_if(refusals_, [&](const auto& each) { return is_done(each.first); });
}

void StepQueue::learn(const TxState& state, const std::vector<std::string>& subjects) {
  if (state.kind == TxState::Kind::landed) {
    for (const std::string& subject : subjects) refusals_.erase(subject);
    width_ = std::min(width_ * 2, steps_per_transaction);
    hindrances_ = 0;
  } else if (state.kind != TxState::Kind::refused) {
    if (++hindrances_ == 1) log::info("a transaction will be signed again: {}", state.why);
    hindrance_ = state.why;
    if (state.kind == TxState::Kind::expired || state.answer.is_sdk(sdk::mempool_full))
      nodes_.avoid(state.why);
  } else if (state.answer.culprit && *state.answer.culprit < subjects.size()) {
    note_refusal(subjects[*state.answer.culprit], state.why);
  } else if (subjects.front() == subjects.back()) {
    note_refusal(subjects.front(), state.why);
  } else {
    width_ = std::max<std::size_t>(1, std::min(width_, subjects.size()) / 2);
  }
}

bool StepQueue::follow(const View& view) {
  const TxState state = sender_.follow(view, sent_->pending);
  if (state.kind == TxState::Kind::open) return true;
  shared_.with_book([&](Book& book) {
    book.save(std::optional<SentSteps>{});
    // One that fails in a block pays its fee too.
    if (state.answer.height == 0) return;
    book.add({.earned = state.kind == TxState::Kind::landed ? sent_->coins : 0,
              .fees = sent_->pending.fee});
  });
  learn(state, std::exchange(sent_, std::nullopt)->subjects);
  return false;
}

bool StepQueue::has_pending(const View& view) {
  if (!loaded_) shared_.with_book([&](Book& book) { sent_ = book.sent_steps(); });
  loaded_ = true;
  return sent_ && follow(view);
}

void StepQueue::send(const View& view, const std::vector<Step>& steps) {
  if (steps.empty()) hindrances_ = 0;
  for (int trials = 0; trials < trials_per_round; ++trials) {
    std::vector<Message> messages;
    std::vector<std::string> subjects;
    std::size_t count = 0;
    std::size_t bytes = 0;
    std::int64_t gas = 0;
    std::int64_t coins = 0;
    for (const Step& step : steps) {
      if (count == width_ || bytes > transaction_bytes) break;
      const auto needed = std::ranges::find(steps, step.needs, &Step::subject);
      const bool waits = needed != steps.end() &&
                         std::ranges::count(subjects, step.needs) < std::ssize(needed->messages);
      if (waits || set_aside(step.subject) || (gas > 0 && gas + step.gas > max_gas_)) continue;
      ++count;
      gas += step.gas;
      coins = std::min(coins + step.coins, limits::chain::coins);
      // It may have been refused for the gas that all of its messages take together.
      const std::size_t most =
          step.coins == 0 && refusals_.contains(step.subject) ? 1 : step.messages.size();
      for (const Message& message : step.messages | std::views::take(most)) {
        messages.push_back(message);
        subjects.push_back(step.subject);
        bytes += message.value.size();
      }
    }
    if (messages.empty()) return;
    auto pending = sender_.prepare(view, std::move(messages));
    if (!pending) {
      learn(pending.error(), subjects);
      if (pending.error().kind == TxState::Kind::refused) continue;
      return;
    }
    std::optional sent = SentSteps{std::move(*pending), std::move(subjects), coins};
    shared_.with_book([&](Book& book) { book.save(sent); });
    sent_ = std::move(sent);
    log::debug("transaction {} has {} message(s)", hash_of(sent_->pending.bytes.data),
               sent_->subjects.size());
    follow(view);
    return;
  }
}

bool StepQueue::has_refused_payment() const {
  return std::ranges::any_of(refusals_ | std::views::keys, [](const std::string& subject) {
    return subject.starts_with(payment_subject);
  });
}

std::vector<std::string> StepQueue::problems() const {
  std::vector<std::string> all;
  if (hindrances_ > hindrances_tolerated)
    all.push_back("the chain takes none of our transactions: " + hindrance_);
  for (const auto& [subject, refusal] : refusals_) {
    if (all.size() == problems_shown) break;
    all.push_back(fmt::format("the chain refuses {}: {}", subject, refusal.why));
  }
  return all;
}

}  // namespace spillway::chain
