#include "chain/provider/market.hpp"

#include <fmt/format.h>

#include <thread>

#include "chain/provider/record_copy.hpp"
#include "chain/provider/sync.hpp"

namespace spillway::chain {
namespace {

constexpr Seconds feed_wait{25};
constexpr Seconds catch_up_wait{60};

using Texts = std::vector<std::string>;

class ChainMarket final : public Market {
 public:
  ChainMarket(Loop& loop, ProviderSettings settings, Book book)
      : settings_(std::move(settings)),
        shared_(std::move(book)),
        sync_(shared_, settings_, clock_),
        thread_([this] { sync_.run(); }),
        copier_([this] { RecordCopy{shared_, settings_}.run(); }),
        feed_(loop, 1),
        rest_(loop, 1) {}

  ~ChainMarket() override {
    const std::scoped_lock lock(shared_.mutex);
    shared_.closing = true;
    shared_.changed.notify_all();
  }

  [[nodiscard]] std::optional<PublicKey> notary() const override { return notary_; }

  [[nodiscard]] bool keeps_escrow() const override { return false; }

  [[nodiscard]] Backlog backlog() const override {
    const std::scoped_lock lock(shared_.backlog_mutex);
    Backlog backlog = shared_.backlog;
    if (!shared_.copy_problem.empty()) backlog.problems.push_back(shared_.copy_problem);
    return backlog;
  }

  void greet(Reply<Greeting> reply) override {
    call(rest_, std::move(reply), [this](Lock& lock) -> Result<Greeting> {
      const auto now = caught_up(lock);
      if (!now) return fail(now.error());
      return shared_.book.read([&]() -> Result<Greeting> {
        Greeting greeting = shared_.book.greeting();
        greeting.id = settings_.market_id();
        greeting.currency = settings_.currency;
        greeting.site = settings_.site;
        greeting.now = *now;
        return greeting;
      });
    });
  }

  void publish(Offering offering, Reply<void> reply) override {
    call(rest_, std::move(reply), [this, offering = std::move(offering)](Lock&) {
      auto sane = check_offering(offering);
      if (sane) shared_.offering = offering;
      return sane;
    });
  }

  void follow(std::string cursor, bool wait, Reply<FeedPage> reply) override {
    call(feed_, std::move(reply),
         [this, cursor = std::move(cursor), wait](Lock& lock) -> Result<FeedPage> {
           for (const Ticks until = clock_.ticks() + feed_wait;;
                shared_.changed.wait_for(lock, limits::chain::poll_interval)) {
             const auto now = caught_up(lock);
             if (!now) return fail(now.error());
             auto page = shared_.book.read([&] { return shared_.book.feed(cursor); });
             if (page) page->now = *now;
             if (!page || page->cursor != cursor || !wait || clock_.ticks() >= until) return page;
           }
         });
  }

  void report(ReportBatch batch, Reply<void> reply) override {
    call(rest_, std::move(reply), [this, batch = std::move(batch)](Lock&) {
      shared_.told = shared_.copy_is_behind = true;
      shared_.changed.notify_all();
      return shared_.book.write([&] { return shared_.book.take(batch, settings_.rate); });
    });
  }

  void records_after(std::int64_t seq, Reply<Texts> reply) override {
    read_page(&Book::records_after, seq, std::move(reply));
  }

  void statements_after(std::int64_t seq, Reply<Texts> reply) override {
    read_page(&Book::statements_after, seq, std::move(reply));
  }

  // The chain keeps no logs, and its feed asks for none.
  void send_logs(std::vector<LogChunk> chunks, Reply<std::vector<std::int64_t>> reply) override {
    std::vector<std::int64_t> sizes;
    sizes.reserve(chunks.size());
    for (const LogChunk& chunk : chunks)
      sizes.push_back(chunk.offset + std::ssize(chunk.data.data));
    call(rest_, std::move(reply), [sizes](Lock&) { return sizes; });
  }

 private:
  using Lock = std::unique_lock<std::mutex>;

  template <class T, class Work>
  void call(Lane& lane, Reply<T> reply, Work work) {
    lane.run<T>(
        [this, work = std::move(work)](std::size_t) -> Result<T> {
          Lock lock(shared_.mutex);
          return work(lock);
        },
        std::move(reply));
  }

  void read_page(Texts (Book::*page)(std::int64_t), std::int64_t seq, Reply<Texts> reply) {
    call(rest_, std::move(reply), [=, this](Lock&) {
      return shared_.book.read([&]() -> Result<Texts> { return (shared_.book.*page)(seq); });
    });
  }

  Result<Timestamp> caught_up(Lock& lock) {
    shared_.changed.wait_for(lock, catch_up_wait, [&] {
      return shared_.closing || (shared_.standing && shared_.copy_was_read);
    });
    if (!shared_.copy_was_read)
      return fail(Reason::unavailable, "the site is still reading " + settings_.copy_folder);
    if (shared_.standing && !shared_.closing) return *shared_.standing;
    return fail(Reason::unavailable, "the site is still reading the chain");
  }

  const SystemClock clock_;
  const ProviderSettings settings_;
  const PublicKey notary_ = settings_.key.notary().public_key();
  Shared shared_;
  ChainSync sync_;
  std::jthread thread_;
  std::jthread copier_;
  Lane feed_;
  Lane rest_;
};

}  // namespace

Result<std::unique_ptr<Market>> make_market(Loop& loop, ProviderSettings settings,
                                            const std::string& book_path) {
  if (auto usable = check_network(settings.network); !usable) return fail(usable.error());
  auto book = Book::open(book_path, fmt::format("{} ({} for {})", settings.market_id(),
                                                settings.fees.denom, settings.currency));
  if (!book) return fail(book.error());
  return std::make_unique<ChainMarket>(loop, std::move(settings), std::move(*book));
}

}  // namespace spillway::chain
