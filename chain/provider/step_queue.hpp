// Carries steps to the chain, one transaction at a time. A step that the chain refuses is set aside
// for a while, and the others go on.
#pragma once

#include <map>
#include <string>
#include <vector>

#include "chain/provider/shared.hpp"
#include "chain/provider/steps.hpp"

namespace spillway::chain {

class StepQueue {
 public:
  StepQueue(Shared& shared, Nodes& nodes, const ProviderSettings& settings, const Clock& clock);

  // Whether a transaction may still land. Only if none can may the view's steps be sent.
  bool has_pending(const View& view);

  void send(const View& view, const std::vector<Step>& steps);

  // Forgets what was held against steps that are no longer needed.
  void forget_refusals(const std::function<bool(const std::string& subject)>& is_done);

  [[nodiscard]] std::vector<std::string> problems() const;
  [[nodiscard]] bool has_refused_payment() const;

 private:
  static constexpr std::size_t steps_per_transaction = 64;

  struct Refusal {
    std::string why;
    Millis pause{};
    Ticks until{};
  };

  [[nodiscard]] bool set_aside(const std::string& subject) const;
  bool follow(const View& view);
  void learn(const TxState& state, const std::vector<std::string>& subjects);
  void note_refusal(const std::string& subject, const std::string& why);

  Shared& shared_;
  Nodes& nodes_;
  const Clock& clock_;
  Sender sender_;
  std::int64_t max_gas_;
  bool loaded_ = false;
  std::optional<SentSteps> sent_;
  std::map<std::string, Refusal> refusals_;
  std::size_t width_ = steps_per_transaction;  // It narrows to find a step that fails unnamed.
  std::int64_t hindrances_ = 0;                // In a row.
  std::string hindrance_;
};

}  // namespace spillway::chain
