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
      sender_(settings.key, settings.network.chain_id, settings.fees) {}

bool StepQueue::set_aside(const std::string& subject) const {
  const auto found = setbacks_.find(subject);
  return found != setbacks_.end() && clock_.ticks() < found->second.until;
}

void StepQueue::blame(const std::string& subject, const std::string& why) {
  Setback& setback = setbacks_[subject];
  if (setback.why.empty())
    log::warn("the chain refuses {}, which will be tried again: {}", subject, why);
  setback.why = why;
  setback.pause = std::clamp(setback.pause * 2, pause_min, pause_max);
  setback.until = clock_.ticks() + setback.pause;
}

void StepQueue::forget_refusals(const std::function<bool(const std::string&)>& is_done) {
  std::erase_if(setbacks_, [&](const auto& each) { return is_done(each.first); });
}

void StepQueue::learn(const Fate& fate, const std::vector<std::string>& subjects) {
  if (fate.kind == Fate::Kind::landed) {
    for (const std::string& subject : subjects) setbacks_.erase(subject);
    width_ = std::min(width_ * 2, steps_per_transaction);
    hindrances_ = 0;
  } else if (fate.kind != Fate::Kind::refused) {
    if (++hindrances_ == 1) log::info("a transaction will be signed again: {}", fate.why);
    hindrance_ = fate.why;
    if (fate.kind == Fate::Kind::expired || fate.answer.is_sdk(sdk::mempool_full))
      nodes_.shun(fate.why);
  } else if (fate.answer.culprit && *fate.answer.culprit < subjects.size()) {
    blame(subjects[*fate.answer.culprit], fate.why);
  } else if (subjects.front() == subjects.back()) {
    blame(subjects.front(), fate.why);
  } else {
    width_ = std::max<std::size_t>(1, std::min(width_, subjects.size()) / 2);
  }
}

bool StepQueue::pursue(const View& view) {
  const Fate fate = sender_.pursue(view, shipment_->flight);
  if (fate.kind == Fate::Kind::open) return true;
  shared_.with_book([](Book& book) { book.save(std::optional<Shipment>{}); });
  learn(fate, std::exchange(shipment_, std::nullopt)->subjects);
  return false;
}

bool StepQueue::in_flight(const View& view) {
  if (!loaded_) shared_.with_book([&](Book& book) { shipment_ = book.shipment(); });
  loaded_ = true;
  return shipment_ && pursue(view);
}

void StepQueue::send(const View& view, const std::vector<Step>& steps) {
  if (steps.empty()) hindrances_ = 0;
  for (int trials = 0; trials < trials_per_round; ++trials) {
    std::vector<Message> messages;
    std::vector<std::string> subjects;
    std::size_t count = 0;
    std::size_t bytes = 0;
    for (const Step& step : steps) {
      if (count == width_ || bytes > transaction_bytes) break;
      const auto needed = std::ranges::find(steps, step.needs, &Step::subject);
      const bool waits = needed != steps.end() &&
                         std::ranges::count(subjects, step.needs) < std::ssize(needed->messages);
      if (waits || set_aside(step.subject)) continue;
      ++count;
      // It may have been refused for the gas that all of its messages take together.
      const std::size_t most = setbacks_.contains(step.subject) ? step.grain : step.messages.size();
      for (const Message& message : step.messages | std::views::take(most)) {
        messages.push_back(message);
        subjects.push_back(step.subject);
        bytes += message.value.size();
      }
    }
    if (messages.empty()) return;
    auto flight = sender_.prepare(view, std::move(messages));
    if (!flight) {
      learn(flight.error(), subjects);
      if (flight.error().kind == Fate::Kind::refused) continue;
      return;
    }
    std::optional shipment = Shipment{std::move(*flight), std::move(subjects)};
    shared_.with_book([&](Book& book) { book.save(shipment); });
    shipment_ = std::move(shipment);
    log::debug("transaction {} has {} message(s)", hash_of(shipment_->flight.bytes.data),
               shipment_->subjects.size());
    pursue(view);
    return;
  }
}

std::vector<std::string> StepQueue::problems() const {
  std::vector<std::string> all;
  if (hindrances_ > hindrances_tolerated)
    all.push_back("the chain takes none of our transactions: " + hindrance_);
  for (const auto& [subject, setback] : setbacks_) {
    if (all.size() == problems_shown) break;
    all.push_back(fmt::format("the chain refuses {}: {}", subject, setback.why));
  }
  return all;
}

}  // namespace spillway::chain
