#include "chain/customer.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <thread>

#include "chain/status_message.hpp"
#include "core/base/text.hpp"
#include "core/crypto/crypto.hpp"

namespace spillway::chain {
namespace {

constexpr int attempts_max = 10;
constexpr std::size_t memo_bytes = 8;
constexpr Millis look_interval{400};
constexpr Seconds outage_max{60};
constexpr Seconds pending_max{600};

bool holds_money(const Escrow& escrow) {
  return escrow.state == "pending" || escrow.state == "active" || escrow.state == "disputed";
}

// Anyone may name the recipient of a pending escrow, so one transaction creates and activates it.
// That has to foresee its id, and a stranger's escrow that lands first would take that id. So an
// escrow of one coin goes ahead, and is paid back to its depositor. Nobody else can release an
// escrow, so all fails unless the ids are as foreseen. A refund would not show that: the recipient
// may ask for one too, and a stranger can make us its recipient.
std::vector<Message> opening_of(Escrow escrow, Seconds lifetime, std::int64_t number,
                                const std::string& guard_order) {
  const Escrow guard{.escrow_id = fmt::format("escrow-{}", number),
                     .order_id = guard_order,
                     .depositor = escrow.depositor,
                     .recipient = escrow.depositor,
                     .amount = {{escrow.amount.front().denom, "1"}}};
  escrow.escrow_id = fmt::format("escrow-{}", number + 1);
  return {create_escrow(guard, lifetime), activate_escrow(guard), release_escrow(guard),
          create_escrow(escrow, lifetime), activate_escrow(escrow)};
}

}  // namespace

Purchase purchase_of(const View& view, std::int64_t job, const std::string& denom) {
  Purchase purchase{view.job(job), view.escrow(id_of(Series::job, job))};
  if (!purchase.escrow) return purchase;
  purchase.paid = view.paid(*purchase.escrow, denom);
  if (holds_money(*purchase.escrow))
    purchase.held = amount_of(purchase.escrow->balance, denom).value_or(limits::chain::coins);
  return purchase;
}

Offer usable_offer(const View& view, std::int64_t number) {
  Offer offer = view.offer(number);
  offer.max_runtime_seconds =
      std::clamp<std::int64_t>(offer.max_runtime_seconds, 0, view.runtime_max().count());
  return offer;
}

Customer::Customer(const Network& network, const Key& key, const Fees& fees, const Clock& clock)
    : clock_(clock),
      nodes_(network, clock),
      sender_(key, network.chain_id, fees),
      address_(key.address()),
      denom_(fees.denom) {}

Result<TxState> Customer::attempt(const Plan& plan, std::vector<Message>& sent) {
  std::optional<PendingTx> pending;
  TxState state;
  const Ticks start = clock_.ticks();
  for (Ticks heard = start;
       clock_.ticks() - heard < outage_max && clock_.ticks() - start < pending_max;) {
    const auto visited = nodes_.visit([&](const View& view) {
      if (!pending) {
        sent = plan(view);
        // Without a memo, two like commands at one moment would sign the very same transaction.
        auto prepared = sender_.prepare(view, sent, random_hex(memo_bytes));
        if (!prepared) {
          state = std::move(prepared.error());
          return;
        }
        pending = std::move(*prepared);
      }
      state = sender_.follow(view, *pending);
      if (state.kind == TxState::Kind::expired) nodes_.avoid(state.why);
    });
    if (state.kind != TxState::Kind::open) return state;
    if (!pending) return fail(visited.error());
    if (visited) heard = clock_.ticks();
    std::this_thread::sleep_for(look_interval);
  }
  return fail(
      Reason::unavailable,
      fmt::format("no node has told whether transaction {} landed", hash_of(pending->bytes.data)),
      "look at 'spillway chain jobs' before you try again");
}

bool Customer::is_outdated(const Plan& plan, const std::vector<Message>& sent) {
  bool differs = false;
  return nodes_.visit([&](const View& view) { differs = plan(view) != sent; }) && differs;
}

Result<std::string> Customer::transact(const Message& message) {
  return transact([&](const View&) { return std::vector{message}; });
}

Result<std::string> Customer::transact(const Plan& plan) {
  for (int attempts = 1;; ++attempts) {
    std::vector<Message> sent;
    const auto state = attempt(plan, sent);
    if (!state) return fail(state.error());
    if (state->kind == TxState::Kind::landed) return state->answer.value;
    if (state->kind == TxState::Kind::refused && !is_outdated(plan, sent))
      return fail(Reason::invalid, "the chain refuses it: " + state->why);
    if (attempts == attempts_max)
      return fail(Reason::unavailable, "the chain does not take it: " + state->why,
                  "try again later");
    std::this_thread::sleep_for(limits::chain::poll_interval * attempts);
  }
}

Result<std::int64_t> Customer::post(Job job) {
  job.customer_address = address_;
  const auto data = transact(submit_job(job));
  if (!data) return fail(data.error());
  const auto number = number_of(Series::job, parse_new_id(*data).value_or(""));
  if (!number)
    return fail(Reason::unavailable, "the job is posted, but the node did not give its id",
                "find it with 'spillway chain jobs', and run 'spillway chain fund'");
  return *number;
}

Result<Purchase> Customer::own_job(std::int64_t job) {
  std::optional<Purchase> found;
  const auto visited = nodes_.visit([&](const View& view) {
    if (job < view.next(Series::job)) found = purchase_of(view, job, denom_);
  });
  if (!visited) return fail(visited.error());
  if (found && found->posting.head.customer_address == address_) return std::move(*found);
  return fail(Reason::not_found, fmt::format("{} has no job {}", address_, id_of(Series::job, job)),
              "see 'spillway chain jobs'");
}

Result<void> Customer::fund(std::int64_t job, Seconds patience) {
  const auto purchase = own_job(job);
  if (!purchase) return fail(purchase.error());
  const auto& [head, whole, bytes] = purchase->posting;
  if (is_final(head.state)) {
    return fail(Reason::conflict,
                fmt::format("{} is {} already: {}", head.job_id, name_of(head.state),
                            printable(explanation_of(head).text)));
  }
  if (!whole) return fail(whole.error());
  Escrow escrow = purchase->escrow.value_or(Escrow{.order_id = head.job_id,
                                                   .depositor = address_,
                                                   .amount = whole->agreed_price,
                                                   .state = "pending"});
  if (escrow.depositor != address_ ||
      (escrow.state != "pending" && escrow.recipient != head.provider_address) ||
      !holds_money(escrow)) {
    return fail(
        Reason::conflict,
        fmt::format("{} has an escrow that is closed, or not from you to its site", head.job_id),
        "end it with 'spillway chain cancel', and submit again");
  }
  if (escrow.state != "pending") return {};
  escrow.recipient = head.provider_address;
  if (!purchase->escrow) {
    if (escrow.amount.empty())
      return fail(Reason::invalid, head.job_id + " has no max_price to lock", "submit it again");
    const Seconds walltime =
        std::clamp(Seconds{whole->max_runtime_seconds}, Seconds{}, limits::chain::escrow_max);
    const Seconds lifetime = std::clamp(walltime + patience + 2 * limits::chain::escrow_margin,
                                        limits::chain::escrow_min, limits::chain::escrow_max);
    const std::string guard_order = "guard-" + random_hex(memo_bytes);
    const auto opened = transact([&](const View& view) {
      return opening_of(escrow, lifetime, view.next_escrow(), guard_order);
    });
    return opened ? Result<void>{} : fail(opened.error());
  }
  const auto activated = transact(activate_escrow(escrow));
  if (activated) return {};
  // Another client left it pending. If a stranger has named itself since, the money is at risk.
  if (activated.error().reason == Reason::invalid) std::ignore = cancel(job, true);
  return fail(activated.error());
}

Result<void> Customer::cancel(std::int64_t job, bool withdraw) {
  auto purchase = own_job(job);
  if (!purchase) return fail(purchase.error());
  if (!is_final(purchase->posting.head.state)) {
    const auto sent = transact(cancel_job(purchase->posting.head));
    purchase = own_job(job);
    if (!purchase) return fail(purchase.error());
    if (!sent && !is_final(purchase->posting.head.state)) return fail(sent.error());
  }
  const JobHead& head = purchase->posting.head;
  const auto& escrow = purchase->escrow;
  if (!escrow || escrow->depositor != address_ || !holds_money(*escrow)) return {};
  if (!withdraw && head.queued_at && escrow->recipient == head.provider_address) return {};
  const auto sent = transact(refund_escrow(address_, *escrow, "the job was cancelled"));
  if (sent) return {};
  // The site may have been quicker.
  const auto after = own_job(job);
  return after && after->escrow && !holds_money(*after->escrow) ? Result<void>{}
                                                                : fail(sent.error());
}

}  // namespace spillway::chain
