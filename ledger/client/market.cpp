#include "ledger/client/market.hpp"

#include <fmt/format.h>

#include "ledger/client/caller.hpp"

namespace spillway::ledger {
namespace {

// Below the idle timeout that proxies commonly have.
constexpr Seconds feed_wait{25};

// One connection, and the thread that waits on it.
class Connection {
 public:
  Connection(Loop& loop, const Endpoint& endpoint, const SecretKey& key,
             const std::atomic<bool>& closing)
      : daemon_(http::escaped(endpoint.daemon)), caller_(endpoint, key, &closing), lane_(loop, 1) {}

  template <class T>
  void get(const std::string& path, Reply<T> reply, Seconds linger = {}) {
    lane_.run<T>([this, target = named(path),
                  linger](std::size_t) { return caller_.get<T>(target, linger); },
                 std::move(reply));
  }

  template <class T, class Body>
  void send(const char* method, const char* path, Body body, Reply<T> reply) {
    lane_.run<T>([this, method, target = named(path), body = std::move(body)](
                     std::size_t) { return caller_.send<T>(method, target, body); },
                 std::move(reply));
  }

  void exchange(const char* method, const std::string& path, std::string parcel, Seconds linger,
                Reply<std::string> reply) {
    lane_.run<std::string>(
        [this, method, target = named(path), parcel = std::move(parcel), linger](std::size_t) {
          return caller_.exchange(method, target, parcel, linger);
        },
        std::move(reply));
  }

 private:
  [[nodiscard]] std::string named(const std::string& path) const {
    return fmt::format("{}{}daemon={}", path, path.contains('?') ? '&' : '?', daemon_);
  }

  std::string daemon_;
  Caller caller_;
  Lane lane_;
};

class LedgerMarket final : public Market {
 public:
  LedgerMarket(Loop& loop, const Endpoint& endpoint, const SecretKey& key)
      : feed_(loop, endpoint, key, closing_),
        logs_(loop, endpoint, key, closing_),
        rest_(loop, endpoint, key, closing_) {}

  ~LedgerMarket() override { closing_ = true; }

  void greet(Reply<Greeting> reply) override { rest_.get("/v1/site", std::move(reply)); }

  void publish(Offering offering, Reply<void> reply) override {
    rest_.send("PUT", "/v1/site/offering", std::move(offering), std::move(reply));
  }

  void follow(std::string cursor, bool wait, Reply<FeedPage> reply) override {
    const Seconds linger = wait ? feed_wait : Seconds{};
    feed_.get(fmt::format("/v1/site/feed?after={}&wait={}&features={}", http::escaped(cursor),
                          linger.count(), fmt::join(own_features(), ",")),
              std::move(reply), linger);
  }

  void report(ReportBatch batch, Reply<void> reply) override {
    rest_.send("POST", "/v1/site/reports", std::move(batch), std::move(reply));
  }

  void hand_back(std::vector<ReturnedJob> jobs, Reply<std::vector<Digest>> reply) override {
    rest_.send("POST", "/v1/site/jobs", std::move(jobs), std::move(reply));
  }

  void records_after(std::int64_t seq, Reply<std::vector<std::string>> reply) override {
    rest_.get(fmt::format("/v1/site/records?after={}", seq), std::move(reply));
  }

  void statements_after(std::int64_t seq, Reply<std::vector<std::string>> reply) override {
    rest_.get(fmt::format("/v1/site/statements?after={}", seq), std::move(reply));
  }

  void send_logs(std::vector<LogChunk> chunks, Reply<std::vector<std::int64_t>> reply) override {
    logs_.send("POST", "/v1/site/logs", std::move(chunks), std::move(reply));
  }

 private:
  std::atomic<bool> closing_ = false;
  Connection feed_;
  Connection logs_;
  Connection rest_;
};

class LedgerRelay final : public FileCallSource {
 public:
  LedgerRelay(Loop& loop, const Endpoint& endpoint, const SecretKey& key)
      : file_calls_(loop, endpoint, key, closing_), answers_(loop, endpoint, key, closing_) {}

  ~LedgerRelay() override { closing_ = true; }

  void fetch(Reply<std::string> reply) override {
    file_calls_.exchange("GET", "/v1/site/errands", {}, feed_wait, std::move(reply));
  }

  void answer(std::string id, std::string parcel, Reply<void> reply) override {
    answers_.exchange("POST", "/v1/site/errands/" + http::escaped(id), std::move(parcel), {},
                      [done = std::move(reply)](const Result<std::string>& sent) {
                        done(sent ? Result<void>{} : fail(sent.error()));
                      });
  }

 private:
  std::atomic<bool> closing_ = false;
  Connection file_calls_;
  Connection answers_;
};

}  // namespace

std::unique_ptr<FileCallSource> make_file_call_source(Loop& loop, const Endpoint& endpoint,
                                                      const SecretKey& site_key) {
  return std::make_unique<LedgerRelay>(loop, endpoint, site_key);
}

std::unique_ptr<Market> make_market(Loop& loop, const Endpoint& endpoint,
                                    const SecretKey& site_key) {
  return std::make_unique<LedgerMarket>(loop, endpoint, site_key);
}

}  // namespace spillway::ledger
