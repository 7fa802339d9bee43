#include "daemon/market/amendment_intake.hpp"

#include <fmt/core.h>

#include "core/request/grant.hpp"
#include "daemon/admission/rules.hpp"
#include "daemon/market/delegation.hpp"

namespace spillway {
namespace {

// Nothing for one that is not about this job, since no answer could reach its signer.
std::optional<OpenedAmendment> opened_for(const Job& job, const std::string& text) {
  auto opened = open_amendment(text);
  const JobRequest& request = job.request();
  if (!opened || opened->terms.request != job.row().digest ||
      opened->terms.ledger != request.ledger || opened->terms.site != request.site)
    return std::nullopt;
  return std::move(*opened);
}

// The tenant may change any of its jobs, and a member or a workflow those that it has posted.
bool may_amend(const Job& job, const PublicKey& key, const FeedEntry& entry, const Site& site) {
  if (!job.request().grants.empty() && last_grant_of(job.request()).key == key) return true;
  const auto pinned = site.tenant_keys.find(job.row().tenant);
  if (pinned == site.tenant_keys.end()) return false;
  Lineage keys{pinned->second};
  return extend(keys, entry.handovers) && keys.back() == key;
}

Result<Need> need_under(const Job& job, const Amendment& amendment, const Terms& terms) {
  JobRequest after = amended(job.request(), amendment);
  after.spec.script.data = "#!";  // A large one is only in the journal.
  Result<std::optional<Quote>> checked = fail(Reason::not_offered, "the site offers nothing");
  for (const Offering& offering : terms.offerings) {
    checked = check_amendment(job.request(), after, offering);
    if (!checked) continue;
    return need_of(after, *checked ? (*checked)->largest : job.row().need.largest, terms.offerings);
  }
  return fail(checked.error());
}

Result<void> check_rise(const Job& job, const Amendment& amendment, Journal& journal) {
  const JobRequest more{.ceiling = amendment.ceiling - job.request().ceiling,
                        .grants = job.request().grants};
  return more.ceiling > Money{} ? check_budgets(more, journal) : Result<void>{};
}

// The journal was restored from before it, and Slurm has had the change since.
void recover(Job& job, const FeedEntry& entry, const Terms& terms, const Site& site) {
  const auto opened = opened_for(job, entry.amendment);
  const auto retired = site.retired_keys.find(job.row().tenant);
  if (opened && opened->terms.number > job.progress().amendments_decided &&
      (may_amend(job, opened->signer, entry, site) ||
       (retired != site.retired_keys.end() && retired->second == opened->signer))) {
    const Need need =
        need_under(job, opened->terms, terms)
            .value_or(need_of(amended(job.request(), opened->terms), any_size(), terms.offerings));
    job.recover_amendment({entry.amendment, opened->terms, need});
  }
  const auto& proposal = job.progress().proposal;
  if (proposal && proposal->text != entry.proposal) job.drop_proposal();
}

}  // namespace

void take_amendment(Job& job, const FeedEntry& entry, const Terms& terms, const Site& site,
                    Journal& journal) {
  if (terms.history_lost) recover(job, entry, terms, site);
  const auto opened = opened_for(job, entry.proposal);
  if (!opened || opened->terms.number <= job.progress().amendments_decided ||
      job.progress().proposal)
    return;
  const Amendment& amendment = opened->terms;
  if (!may_amend(job, opened->signer, entry, site)) {
    return job.waits.verdicts.push_back(
        {entry.proposal,
         {ReasonCode::bad_signature,
          fmt::format("it is not signed with a key that site '{}' has for the job",
                      site.config.site.name)}});
  }
  const auto need = need_under(job, amendment, terms);
  job.propose({entry.proposal, amendment, need.value_or(Need{})});
  if (!need) return job.refuse_proposal({ReasonCode::not_offered, to_string(need.error())});
  if (const auto paid = check_rise(job, amendment, journal); !paid)
    job.refuse_proposal({ReasonCode::grant_refused, to_string(paid.error())});
}

}  // namespace spillway
