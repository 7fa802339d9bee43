#include "chain/provider/steps.hpp"

#include <utility>

#include "chain/input_limits.hpp"
#include "chain/status_message.hpp"

namespace spillway::chain {
namespace {

State state_of(const Order& order) {
  switch (order.status.state) {
    case JobState::posted:
    case JobState::waiting:
    case JobState::pending:
      return order.stage == Stage::found ? State::pending : State::queued;
    case JobState::running:
      return State::running;
    case JobState::completed:
      return State::completed;
    case JobState::timeout:
      return State::timeout;
    case JobState::cancelled:
      return State::cancelled;
    default:
      return State::failed;
  }
}

Progress ending_of(const Order& order, Progress progress) {
  const Status& status = order.status;
  const bool stopped = status.state == JobState::cancelled && order.stop;
  progress.state = state_of(order);
  progress.message =
      to_status_message(stopped ? Explanation{order.stop.code, "stopped, since " + order.stop.text}
                                : status.explanation());
  progress.exit_code = status.exit_code.value_or(0);
  progress.seconds = order.seconds;
  progress.cpu_seconds = order.used.cpu_seconds;
  progress.memory_gib_seconds = order.used.memory_mib_seconds / 1024;
  for (const auto& [type, seconds] : order.used.gpu_seconds) progress.gpu_seconds += seconds;
  progress.signature = order.signature;
  progress.signed_at = order.signed_at;
  return progress;
}

// The chain lets no state be skipped or repeated.
std::vector<Message> reports_for(const Order& order, const Posting& posting, const Fees& fees) {
  const JobHead& head = posting.head;
  const State goal = state_of(order);
  const bool ran = goal == State::running || goal == State::completed || goal == State::timeout ||
                   (is_final(goal) && order.status.started_at);
  Progress progress{.message = order.receipt};
  if (order.status.slurm_job_id)
    progress.slurm_job_id = std::to_string(std::to_underlying(*order.status.slurm_job_id));
  std::vector<Message> reports;
  if (is_final(head.state) || (head.state == State::pending && exceeds_max_gas(posting, fees)))
    return reports;
  if (head.state == State::pending && (ran || goal == State::queued))
    reports.push_back(report_progress(head, progress));
  progress.state = State::running;
  if (head.state != State::running && ran) reports.push_back(report_progress(head, progress));
  if (is_final(goal)) reports.push_back(report_progress(head, ending_of(order, progress)));
  return reports;
}

}  // namespace

bool exceeds_max_gas(const Posting& posting, const Fees& fees) {
  return std::cmp_greater(posting.bytes, fees.max_gas / limits::chain::gas_per_job_byte);
}

std::vector<Step> steps_for(const Order& order, const JobOnChain& seen, const Debt& debt,
                            const ProviderSettings& settings) {
  const JobHead& head = seen.posting.head;
  const std::string& denom = settings.fees.denom;
  Step payment{.subject = std::string{payment_subject} + head.job_id,
               .coins = coins_due(order, seen, debt, settings),
               .gas = debt.gas};
  if (payment.coins > 0) {
    // The last record holds the hash of those before it, so its signature stands for all.
    payment.messages = {
        record_usage(*seen.escrow, {payment.coins, denom, debt.since, order.signed_at,
                                    from_base64url(order.signature).value()}),
        settle_order(*seen.escrow)};
  }

  Step refund{"the refund for " + head.job_id, {}, payment.subject};
  if (can_pay(seen, settings) && is_final(order.status.state) && order.stage != Stage::forgotten &&
      debt.paid + payment.coins < amount_of(seen.escrow->amount, denom))
    refund.messages = {refund_escrow(settings.key.address(), *seen.escrow, "the job has ended")};
  std::vector<Step> steps{
      payment,
      {"the state of " + head.job_id, reports_for(order, seen.posting, settings.fees)},
      refund};
  std::erase_if(steps, [](const Step& step) { return step.messages.empty(); });
  return steps;
}

}  // namespace spillway::chain
