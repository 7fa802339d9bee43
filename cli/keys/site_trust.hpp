// Which key is a site's. The ledger's word counts at the first use alone.
#pragma once

#include "cli/framework/connection.hpp"
#include "cli/keys/known_sites.hpp"

namespace spillway::cli {

struct TrustedSite {
  std::string name;
  PublicKey key;
  bool signs = false;  // Then no answer about files counts without its signature.
};

// What a workflow's head is told in its request, so that it relies on no file in the shared home.
struct HeadsSite {
  PublicKey head;  // The key for which this holds.
  TrustedSite site;
};
void describe(Json& json, HeadsSite& told);
inline constexpr const char* heads_site_variable = "SPILLWAY_HEAD_SITE";

// Each method throws a `Failure` where the ledger says what does not fit the memory.
class Trust {
 public:
  Trust(const Arguments& arguments, ledger::Client& client);

  TrustedSite site(const std::string& name);
  TrustedSite site(const ledger::Offer& offer);

  // The user vouches for all of it.
  void accept(const TrustedSite& site);

  // A job that may move has a request for each site.
  void note_job(const std::string& id, const std::map<std::string, Digest>& requests);
  std::map<std::string, Digest> requests_of(const std::string& id);  // As noted, if they are.
  void check_job(const std::string& id, const ledger::Job& job);

  KnownSites& memory();
  [[nodiscard]] bool has_memory() const { return !heads_site_; }

 private:
  TrustedSite remember(const ledger::Offer& offer);

  const Arguments& arguments_;
  ledger::Client& client_;
  std::optional<TrustedSite> heads_site_;
  std::optional<KnownSites> memory_;
};

}  // namespace spillway::cli
