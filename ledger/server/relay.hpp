// Passes tenants' file calls to sites, which cannot be called, and the answers back. It stores
// nothing: a file call lives only as long as its tenant waits.
#pragma once

#include <functional>
#include <list>
#include <map>
#include <memory>
#include <optional>

#include "core/transfer/file_call.hpp"

namespace spillway::ledger {

class Relay {
 public:
  struct RelayedCall {
    FileCallLabel label;
    std::string parcel;  // Until the site has fetched it.
    Ticks sent_at;
    bool fetched = false;
    std::optional<std::string> answer;
  };

  // `notify` hears of each topic that has news.
  Relay(const Clock& clock, std::function<void(std::string)> notify)
      : clock_(clock), notify_(std::move(notify)) {}

  static std::string site_topic(const std::string& site) { return "file calls for " + site; }
  static std::string call_topic(const RelayedCall& relayed) {
    return "file call " + relayed.label.id;
  }

  // The file call ends when the caller lets go of it.
  std::shared_ptr<RelayedCall> send(const std::string& site, FileCallLabel label,
                                    std::string parcel);
  [[nodiscard]] bool is_overdue(const RelayedCall& relayed) const;

  // The oldest file call for the site, with its label, or nothing.
  std::string fetch(const std::string& site);
  void answer(const std::string& site, const std::string& id, std::string parcel);

  // The site has started anew, and will not answer what it had fetched.
  void fail_fetched(const std::string& site);

 private:
  std::vector<std::shared_ptr<RelayedCall>> calls_to(const std::string& site);
  void end(RelayedCall& relayed, std::string answer);

  const Clock& clock_;
  std::function<void(std::string)> notify_;
  std::map<std::string, std::list<std::weak_ptr<RelayedCall>>> calls_;  // By site.
};

}  // namespace spillway::ledger
