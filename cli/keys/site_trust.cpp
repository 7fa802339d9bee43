#include "cli/keys/site_trust.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "adapters/files/environment.hpp"
#include "adapters/files/files.hpp"
#include "cli/framework/paging.hpp"
#include "cli/framework/retry.hpp"
#include "core/base/text.hpp"

namespace spillway::cli {
namespace {

constexpr int races_max = 8;

// A service that has no home keeps it beside its key.
std::string state_folder(const Arguments& arguments) {
  const std::string state = environment_variable("XDG_STATE_HOME");
  if (state.starts_with('/')) return state + "/spillway";
  const std::string home = environment_variable("HOME");
  if (home.starts_with('/')) return home + "/.local/state/spillway";
  if (const std::string key = key_path(arguments); !key.empty()) return key + ".state";
  throw Failure{Reason::invalid, "there is no folder for the sites' keys",
                "set HOME or XDG_STATE_HOME"};
}

// The last key that `known` has handed over to, or else itself.
PublicKey heir_of(const PublicKey& known, const ledger::Offer& offer) {
  Lineage keys{known};
  return extend(keys, offer.handovers) ? keys.back() : known;
}

bool lists_signing(const ledger::Offer& offer) {
  return supports(offer.offering.features, Feature::signed_answers);
}

void check_follows(const PublicKey& known, const ledger::Offer& offer, const std::string& fix) {
  if (heir_of(known, offer) == offer.key) return;
  throw Failure{
      Reason::unauthenticated,
      fmt::format("the key of site '{}' has changed: the ledger names {}, and no handover "
                  "leads there from {}, which you trust",
                  printable(offer.offering.site), offer.key.text(), known.text()),
      fix};
}

}  // namespace

void describe(Json& json, HeadsSite& told) {
  json.field("head", told.head);
  json.field("site", told.site.name);
  json.field("key", told.site.key);
  json.field("signs", told.site.signs);
}

Trust::Trust(const Arguments& arguments, ledger::Client& client)
    : arguments_(arguments), client_(client) {
  const std::string text = environment_variable(heads_site_variable);
  if (text.empty()) return;
  HeadsSite told = value_of(heads_site_variable, from_json<HeadsSite>(text));
  if (told.head == caller_key(arguments).public_key()) heads_site_ = std::move(told.site);
}

KnownSites& Trust::memory() {
  if (!memory_) {
    memory_ = must(KnownSites::open(state_folder(arguments_), endpoint_of(arguments_).url, [&] {
      return must(Retry::brief()([&] { return client_.info(); })).id;
    }));
  }
  return *memory_;
}

TrustedSite Trust::site(const std::string& name) {
  for (const ledger::Offer& offer : all_offers(client_)) {
    if (offer.offering.site == name) return site(offer);
  }
  if (heads_site_ && heads_site_->name == name) return *heads_site_;
  if (!heads_site_) {
    if (const auto known = must(memory().find(name))) return {name, known->key, known->signs};
  }
  throw Failure{Reason::not_found,
                fmt::format("there is no site {} with an offer", in_quotes(name)),
                "'spillway offers' lists the sites"};
}

TrustedSite Trust::site(const ledger::Offer& offer) {
  const std::string& name = offer.offering.site;
  if (arguments_.has("--site-key")) {
    const PublicKey given = value_of("--site-key", read_public_key(arguments_.get("--site-key")));
    return {name, heir_of(given, offer), lists_signing(offer)};
  }
  if (!heads_site_) return remember(offer);
  if (name != heads_site_->name) {
    throw Failure{Reason::forbidden,
                  fmt::format("a workflow can use only its own site, '{}'", heads_site_->name)};
  }
  check_follows(heads_site_->key, offer,
                "have the site's operator confirm its key, and submit the workflow again");
  return {name, offer.key, heads_site_->signs || lists_signing(offer)};
}

TrustedSite Trust::remember(const ledger::Offer& offer) {
  const std::string& name = offer.offering.site;
  for (int races = 0; races < races_max; ++races) {
    const auto known = must(memory().find(name));
    if (known) {
      check_follows(
          known->key, offer,
          fmt::format("ask the site's operator, not the ledger's, for its public key, and "
                      "run 'spillway trust accept {} FILE'",
                      name));
    } else if (const auto names = memory().names();
               !names.empty() && std::ranges::count(names, name) == 0) {
      say(fmt::format("site '{}' is new to you, and its key is taken from the ledger", name));
    }
    const KnownSite before = known.value_or(KnownSite{});
    Result<void> kept;
    if (!known || before.key != offer.key)
      kept = memory().add_key(name, before.keys + 1, offer.key);
    if (!kept && kept.error().reason == Reason::conflict) continue;
    if (kept && !before.signs && lists_signing(offer)) kept = memory().set_signs(name, true);
    // Without a memory each use is a first one, as on a machine that is new each time.
    if (!kept && kept.error().reason != Reason::unavailable) throw Failure{kept.error()};
    if (!kept)
      say(fmt::format("the key of site '{}' is not remembered: {}", name, to_string(kept.error())));
    return {name, offer.key, before.signs || lists_signing(offer)};
  }
  throw Failure{Reason::conflict, fmt::format("the key of site '{}' keeps changing", name),
                "try again"};
}

void Trust::accept(const TrustedSite& site) {
  const auto known = must(memory().find(site.name));
  if (!known || known->key != site.key)
    must(memory().add_key(site.name, known ? known->keys + 1 : 1, site.key));
  must(memory().set_signs(site.name, site.signs));
}

void Trust::note_job(const std::string& id, const std::map<std::string, Digest>& requests) {
  std::vector<std::string> places;
  places.reserve(requests.size());
  for (const auto& [site, request] : requests)
    places.push_back(printable(fmt::format("{} {}", site, request)));
  if (has_memory()) memory().note_job(id, fmt::to_string(fmt::join(places, ",")));
}

std::map<std::string, Digest> Trust::requests_of(const std::string& id) {
  std::map<std::string, Digest> requests;
  const std::string places = has_memory() ? memory().place_of(id).value_or("") : "";
  for (const std::string_view place : split_at(places, ','))
    requests.emplace(place.substr(0, place.find(' ')), place.substr(place.find(' ') + 1));
  return requests;
}

void Trust::check_job(const std::string& id, const ledger::Job& job) {
  const std::string named = arguments_.get("--site", job.site);
  if (job.id != id || named != job.site) {
    throw Failure{
        Reason::conflict,
        fmt::format("the ledger has job {} at site {}", printable(job.id), in_quotes(job.site)),
        "check the job's id and --site"};
  }
  if (heads_site_ || arguments_.has("--site")) return;
  auto requests = requests_of(id);
  if (requests.empty() || requests[job.site] == job.request) return;
  throw Failure{
      Reason::conflict,
      fmt::format("the ledger's job {}, at site {}, is not the one that you posted under that id",
                  id, in_quotes(job.site)),
      "if the ledger's admin confirms that it was restored or replaced, name that site with "
      "--site"};
}

}  // namespace spillway::cli
