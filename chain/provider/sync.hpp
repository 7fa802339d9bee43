// Keeps the book and the chain in step. Each round reads the chain at one height, tells the book
// what is new, and sends the chain what it lacks.
#pragma once

#include "chain/provider/listing.hpp"
#include "chain/provider/step_queue.hpp"

namespace spillway::chain {

class ChainSync {
 public:
  ChainSync(Shared& shared, const ProviderSettings& settings, const Clock& clock);

  // Returns once `shared.closing` is set.
  void run();

 private:
  void round();
  Result<void> work(const View& view);
  void read_terms(const View& view);
  [[nodiscard]] std::string why_closed() const;
  std::vector<Step> own_steps(const View& view);
  bool search(const View& view);
  bool search_listing(const View& view, Cursors& cursors) const;
  void read_listing(const View& view, const Cursors& cursors);
  std::vector<std::int64_t> next_orders();
  std::vector<Step> look_at(const View& view, std::int64_t number);
  void warn_if_unsettled(const Order& order, const JobOnChain& seen, std::int64_t paid) const;
  void publish_state(const Result<void>& outcome);

  Shared& shared_;
  const ProviderSettings& settings_;
  Nodes nodes_;
  StepQueue step_queue_;
  Listing listed_;
  std::optional<Offering> offering_;  // As the chain can sell it.
  std::int64_t payment_gas_ = 0;
  std::int64_t balance_ = 0;
  bool may_send_ = false;            // No transaction was in flight as this round began.
  bool has_tried_payments_ = false;  // Since the start. Until then no refusal is known.
  std::string closed_;               // Why the site takes no new job.
  std::size_t node_faults_ = 0;
  Timestamp time_;
  std::int64_t height_ = 0;  // Of the last round that was finished.
  bool told_ = false;
  bool hurry_ = false;
  bool searched_ = false;       // To the chain's newest job.
  std::int64_t swept_to_ = 0;   // The open orders up to this have been looked at; 0 between sweeps.
  std::int64_t served_to_ = 0;  // The same for those that are due.
};

}  // namespace spillway::chain
