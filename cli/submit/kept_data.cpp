#include "cli/submit/kept_data.hpp"

#include <algorithm>
#include <future>
#include <ranges>

#include "cli/framework/paging.hpp"

namespace spillway::cli {
namespace {

constexpr std::size_t sites_max = 8;
constexpr Seconds patience{3};

struct Asked {
  Candidate* candidate;
  TrustedSite site;
  std::optional<bool> has_home;
};

// What programs hide in a home, such as a cache, is no reason to stay.
bool is_data(const FileEntry& entry) { return !entry.path.data.starts_with('.'); }

void ask_about_homes(std::vector<Asked>& sites, const JobDraft& draft, Trust& trust) {
  const ledger::Endpoint endpoint = endpoint_of(draft.options);
  const SecretKey key = caller_key(draft.options);
  std::atomic<bool> give_up = false;
  std::vector<std::future<void>> calls;
  calls.reserve(sites.size());
  for (Asked& each : sites) {
    calls.push_back(std::async(std::launch::async, [&] {
      ledger::Client client{endpoint, key, &give_up};
      const auto home =
          Remote{client, trust, key, each.site}.try_once({.action = FileAction::list});
      if (home) each.has_home = home->more || std::ranges::any_of(home->entries, is_data);
    }));
  }
  const auto deadline = std::chrono::steady_clock::now() + patience;
  for (const auto& call : calls) call.wait_until(deadline);
  give_up = true;
}

// A site without room for the files is no candidate, and that is known before they are read.
void ask_about_upload(const Asked& asked, JobDraft& draft, Remote remote) {
  try {
    draft.upload->check_room(remote, Upload::Into::job);
  } catch (const Failure& failure) {
    asked.candidate->quote = fail(failure.error);
    return;
  }
  hash_files(draft);
  asked.candidate->bytes_to_send = draft.upload->bytes_missing_at(remote);
}

}  // namespace

void ask_what_is_kept(std::vector<Candidate>& candidates, JobDraft& draft, ledger::Client& client,
                      std::span<const ledger::Offer> offers) {
  Trust trust{draft.options, client};
  if (!trust.has_memory() || draft.options.has("--site-key")) return;
  std::vector<Asked> sites;
  for (Candidate& each : candidates | std::views::filter(&Candidate::could_run)) {
    const auto known = trust.memory().find(each.site).value_or(std::nullopt);
    each.has_home = known && known->has_home;
    if (draft.upload && draft.upload->is_large()) each.bytes_to_send = draft.upload->inputs().bytes;
    if (!each.online || sites.size() == sites_max) continue;
    try {
      sites.push_back({&each, trust.site(offer_of(offers, each.site))});
    } catch (const Failure&) {
      continue;  // Its key has changed, which is told if it is chosen.
    }
  }
  ask_about_homes(sites, draft, trust);
  for (const Asked& each : sites) {
    if (!each.has_home) continue;
    each.candidate->has_home = *each.has_home;
    trust.memory().note_home(each.site.name, *each.has_home);
    if (draft.upload && draft.upload->is_large())
      ask_about_upload(each, draft, {client, trust, caller_key(draft.options), each.site});
  }
}

}  // namespace spillway::cli
