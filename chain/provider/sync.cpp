#include "chain/provider/sync.hpp"

#include <algorithm>
#include <iterator>

#include "adapters/log/log.hpp"
#include "chain/provider/review.hpp"

namespace spillway::chain {
namespace {

constexpr std::int64_t entries_per_round = 256;  // Of each series, in the search for ours.
constexpr std::int64_t orders_per_round = 64;
// Each unclaimed reward makes each payment dearer, and a claim costs less than three of those.
constexpr std::size_t rewards_per_claim = 8;
constexpr const char* claim_subject = "the claim of rewards";
constexpr std::size_t offers_max = 4 * limits::partitions;

// Reads on from `next`, and says whether it has reached the end.
bool read_on(const View& view, Series series, std::int64_t& next,
             const std::function<void(std::int64_t)>& read) {
  const std::int64_t end = view.next(series);
  if (end < next)
    throw NodeFault{{Reason::unavailable,
                     "it lacks " + id_of(series, next - 1) + ", which this site has seen"}};
  for (const std::int64_t stop = std::min(end, next + entries_per_round); next < stop; ++next) {
    if (!unless_too_large([&] { read(next); }))
      log::warn("{} is too large to read, and is passed over", id_of(series, next));
  }
  return next == end;
}

// The most that comes to no more than `coins`.
Money worth_of(std::int64_t coins, Money rate) {
  const __int128 micros = (__int128{coins + 1} * unit_factor.micros - 1) / rate.micros;
  return {static_cast<std::int64_t>(std::min<__int128>(micros, money_max.micros))};
}

void log_change(const Order& before, const Order& order, const JobOnChain& seen) {
  const std::string& id = seen.posting.head.job_id;
  if (order.stop != before.stop)
    log::info("job {}: is being stopped, since {}", id, order.stop.text);
  if (order.stage == before.stage || !is_one_of(order.stage, Stage::declined, Stage::forgotten))
    return;
  if (order.status.reason_code == ReasonCode::exceeds_limit) {
    log::info("job {}: not run: a report on its {} bytes would need more than [chain] max_gas", id,
              seen.posting.bytes);
  } else {
    log::info("job {}: not run: {}", id, order.status.reason);
  }
}

}  // namespace

ChainSync::ChainSync(Shared& shared, const ProviderSettings& settings, const Clock& clock)
    : shared_(shared),
      settings_(settings),
      nodes_(settings.network, clock, &shared.closing),
      step_queue_(shared, nodes_, settings, clock) {}

bool ChainSync::search_listing(const View& view, Cursors& cursors) const {
  const std::string& address = settings_.key.address();
  std::vector<std::int64_t>& clusters = cursors.clusters.ours;
  const bool all_clusters =
      read_on(view, Series::cluster, cursors.clusters.next, [&](std::int64_t number) {
        if (!clusters.empty()) return;
        const Cluster cluster = view.cluster(number);
        if (cluster.provider_address == address && cluster.name == settings_.site &&
            cluster.state != "deregistered")
          clusters = {number};
      });
  if (!all_clusters) return false;
  if (clusters.empty()) {
    // Then nothing that the chain holds so far is for this site.
    cursors.offers.next = view.next(Series::offer);
    cursors.next_job = view.next(Series::job);
    return true;
  }
  return read_on(view, Series::offer, cursors.offers.next, [&](std::int64_t number) {
    if (view.offer(number).cluster_id == id_of(Series::cluster, clusters.front()) &&
        cursors.offers.ours.size() < offers_max)
      cursors.offers.ours.push_back(number);
  });
}

void ChainSync::read_listing(const View& view, const Cursors& cursors) {
  Listing listed;
  for (const std::int64_t number : cursors.clusters.ours) listed.cluster = view.cluster(number);
  for (const std::int64_t number : cursors.offers.ours) listed.offers.push_back(view.offer(number));
  if (listed.cluster && !listed_.cluster)
    log::info("the chain lists this site as {}, of {}", listed.cluster->cluster_id,
              settings_.key.address());
  listed_ = std::move(listed);
}

// Returns whether all of the site's listing is known.
bool ChainSync::search(const View& view) {
  Cursors before;
  shared_.with_book([&](Book& book) { before = book.cursors(); });
  Cursors cursors = before;
  std::vector<std::int64_t> found;
  const bool listed = search_listing(view, cursors);
  if (listed) read_listing(view, cursors);
  searched_ = listed && read_on(view, Series::job, cursors.next_job, [&](std::int64_t number) {
                if (view.job(number).head.cluster_id == listed_.cluster.value().cluster_id)
                  found.push_back(number);
              });
  if (cursors == before) return listed;
  shared_.with_book([&](Book& book) {
    for (const std::int64_t number : found) book.note(number, settings_.rate);
    book.save(cursors);
  });
  return listed;
}

// Those that are owed a message come first, and then the next part of the sweep.
std::vector<std::int64_t> ChainSync::next_orders() {
  std::vector<std::int64_t> due;
  std::vector<std::int64_t> open;
  shared_.with_book([&](Book& book) {
    if (may_send_) due = book.due_after(served_to_, orders_per_round);
    open = book.open_after(swept_to_, orders_per_round);
  });
  const auto mark = [](const std::vector<std::int64_t>& page) {
    return std::ssize(page) == orders_per_round ? page.back() : 0;
  };
  if (may_send_) served_to_ = mark(due);
  swept_to_ = mark(open);
  std::erase_if(open, [&](std::int64_t number) { return std::ranges::binary_search(due, number); });
  due.insert(due.end(), open.begin(), open.end());
  return due;
}

void ChainSync::warn_if_unsettled(const Order& order, const JobOnChain& seen,
                                  std::int64_t paid) const {
  const std::string& job = seen.posting.head.job_id;
  const std::int64_t owed = in_coins(order.total, order.rate);
  if (paid == owed) return;
  log::warn(
      "job {}: its signed usage comes to {}{}, but the chain has paid {}{} and cannot settle the "
      "difference",
      job, owed, settings_.fees.denom, paid, settings_.fees.denom);
}

std::vector<Step> ChainSync::look_at(const View& view, std::int64_t number) {
  const std::string id = id_of(Series::job, number);
  if (number >= view.next(Series::job)) return {};
  std::optional<Posting> posting;
  if (!unless_too_large([&] { posting = view.job(number); })) {
    log::warn("job {}: has grown too large to read, and is given up", id);
    shared_.with_book([&](Book& book) {
      Order order = book.order(number).value();
      order.open = order.due = false;
      book.save(order);
    });
    return {};
  }
  JobOnChain seen{std::move(*posting), view.escrow(id), view.time()};
  seen.is_closed = !closed_.empty();
  const auto offer =
      std::ranges::find(listed_.offers, seen.posting.head.offering_id, &Offer::offering_id);
  if (offer != listed_.offers.end()) seen.partition = partition_of(*offer);
  const bool ours = seen.posting.head.provider_address == settings_.key.address();
  const bool to_us = seen.escrow && seen.escrow->recipient == settings_.key.address();
  const std::int64_t paid = to_us ? view.paid(*seen.escrow, settings_.fees.denom) : 0;

  std::vector<Step> steps;
  shared_.with_book([&](Book& book) {
    const Order before = book.order(number).value();
    Order order = before;
    if (const auto update = review(order, seen, offering_, settings_))
      book.add_to_feed(number, update->kind, update->signed_request);
    if (ours) {
      const Debt debt{paid, book.unpaid_since(number, worth_of(paid, order.rate)), payment_gas_};
      steps = steps_for(order, seen, debt, settings_);
    }
    order.due = !steps.empty();
    // A transaction in flight may yet be refused, and only another look forgets that refusal.
    order.open =
        order.due || !may_send_ || !is_final(order.status.state) || may_get_escrow(seen, settings_);
    if (order == before) return;
    book.save(order);
    log_change(before, order, seen);
    if (!order.open) warn_if_unsettled(order, seen, paid);
  });
  return steps;
}

std::string ChainSync::why_closed() const {
  if (step_queue_.has_refused_payment()) return "a payment is refused";
  const auto affordable = check_can_bill(payment_gas_, balance_, settings_.fees);
  return affordable ? "" : to_string(affordable.error());
}

void ChainSync::read_terms(const View& view) {
  payment_gas_ = payment_gas(view.rewards_made());
  balance_ = view.balance(settings_.key.address(), settings_.fees.denom);
  const Seconds runtime_max = view.runtime_max();
  const std::scoped_lock lock(shared_.mutex);
  if (shared_.offering) offering_ = capped_at(*shared_.offering, runtime_max);
}

// Those that belong to no job.
std::vector<Step> ChainSync::own_steps(const View& view) {
  std::vector<Step> steps;
  if (offering_) {
    Offering listing = *offering_;
    listing.draining |= !closed_.empty();
    steps = steps_for(listed_, listing, settings_);
  }
  if (view.rewards_unclaimed(settings_.key) >= rewards_per_claim)
    steps.push_back({claim_subject, {claim_rewards(settings_.key.address())}});
  step_queue_.forget_refusals([&](const std::string& subject) {
    return (subject.contains("listing") || subject == claim_subject) &&
           std::ranges::count(steps, subject, &Step::subject) == 0;
  });
  return steps;
}

Result<void> ChainSync::work(const View& view) {
  time_ = view.time();
  if (view.height() == height_ && searched_ && swept_to_ == 0 && !told_) return {};
  if (auto spoken = check_release(view.versions()); !spoken) return spoken;
  read_terms(view);
  may_send_ = !step_queue_.has_pending(view);
  if (!search(view)) return {};

  closed_ = why_closed();
  std::vector<Step> of_jobs;
  for (const std::int64_t number : next_orders()) {
    std::vector<Step> needed = look_at(view, number);
    step_queue_.forget_refusals([&](const std::string& subject) {
      return subject.ends_with(" " + id_of(Series::job, number)) &&
             std::ranges::count(needed, subject, &Step::subject) == 0;
    });
    std::ranges::move(needed, std::back_inserter(of_jobs));
  }
  closed_ = why_closed();  // A look may have found that a refused payment's escrow is gone.
  std::vector<Step> steps = own_steps(view);
  std::ranges::move(of_jobs, std::back_inserter(steps));
  if (may_send_) step_queue_.send(view, steps);
  has_tried_payments_ |= may_send_;
  closed_ = why_closed();
  height_ = view.height();
  told_ = false;
  return {};
}

void ChainSync::publish_state(const Result<void>& outcome) {
  Backlog backlog{.problems = step_queue_.problems(),
                  .pays = closed_.empty() && has_tried_payments_};
  if (!closed_.empty())
    backlog.problems.push_back("the site takes no new job from the chain: " + closed_);
  {
    const std::scoped_lock lock(shared_.mutex);
    if (!outcome) {
      shared_.standing = fail(outcome.error());
    } else if (shared_.standing && shared_.standing->has_value()) {
      shared_.standing = time_;
    } else {
      // The daemon may start jobs once it has been answered, so it must know of every cancel first.
      shared_.standing.reset();
      if (searched_ && swept_to_ == 0) shared_.standing = time_;
    }
    std::ignore = shared_.book.read([&]() -> Result<void> {
      backlog.unsent = shared_.book.due_count();
      backlog.takings = shared_.book.takings();
      backlog.takings->coin = settings_.fees.denom;
      return {};
    });
  }
  shared_.changed.notify_all();
  const std::scoped_lock lock(shared_.backlog_mutex);
  shared_.backlog = std::move(backlog);
}

void ChainSync::round() {
  Result<void> outcome;
  try {
    const auto visited = nodes_.visit([&](const View& view) {
      const std::int64_t swept_to = swept_to_;
      try {
        outcome = work(view);
      } catch (const NodeFault&) {
        swept_to_ = swept_to;
        throw;
      }
    });
    if (!visited) outcome = visited;
  } catch (const BookFault& fault) {
    outcome = fail(fault.error);
  }
  if (!outcome) height_ = swept_to_ = 0;
  const std::vector<std::string> faults = nodes_.faults();
  if (outcome && faults.size() > node_faults_) {
    for (const std::string& fault : faults) log::warn("avoiding the node {}", fault);
  }
  if (outcome) node_faults_ = faults.size();
  if (!shared_.closing) publish_state(outcome);
  hurry_ = outcome && (!searched_ || swept_to_ != 0);
}

void ChainSync::run() {
  while (!shared_.closing) {
    round();
    std::unique_lock lock(shared_.mutex);
    if (!hurry_)
      shared_.changed.wait_for(lock, limits::chain::poll_interval,
                               [&] { return shared_.closing || shared_.told; });
    told_ |= std::exchange(shared_.told, false);
  }
}

}  // namespace spillway::chain
