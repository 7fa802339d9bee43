#include "daemon/files/file_service.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "core/base/text.hpp"
#include "core/crypto/jws.hpp"
#include "core/request/grant.hpp"

namespace spillway {
namespace {

constexpr std::size_t under_way_max = 32;
// One tenant's hung folder must leave room for the others.
constexpr std::size_t under_way_per_tenant = 8;
constexpr std::size_t tickets_per_tenant = 256;
// So that a market cannot hold a file call back, and have it run days later.
constexpr std::chrono::minutes ticket_idle_max{10};
constexpr Millis retry_pause{1000};
constexpr std::chrono::minutes fault_log_interval{1};

// The payload, if the pinned key signed it, or one that the label's handovers and grants lead to.
Result<std::string> verified(const FileCallLabel& label, const PublicKey& pinned, Signed type,
                             std::string_view proof, Timestamp now) {
  const auto grants = open_grants(label.grants, pinned, label.handovers);
  if (!grants) return fail(grants.error());
  for (const Grant& grant : *grants) {
    if (grant.tenant != label.tenant || grant.expires_at <= now)
      return fail(Reason::forbidden, "the grant has expired");
  }
  return verify_jws(
      type, proof,
      grants->empty() ? signer_among(pinned, label.handovers, type, proof) : grants->back().key);
}

// A member has the jobs that it posted, with their children. A workflow has its head and children.
bool is_own(const JobAuthor& author, const Grant& grant) {
  if (author.grant.member != grant.member) return false;
  return grant.head.empty() || grant.head == author.request_id || grant.head == author.grant.head;
}

std::string delegate_of(const Grant& grant) {
  return sha256_hex(to_json(std::vector{grant.member, grant.head})).substr(0, 32);
}

}  // namespace

Millis FileService::step() {
  if (fetching_ || under_way_ >= under_way_max) return retry_pause;
  if (clock_.ticks() < fetch_at_) return fetch_at_ - clock_.ticks();
  fetching_ = true;
  source_.fetch([this, asked_at = clock_.ticks()](const Result<std::string>& fetched) {
    fetching_ = false;
    const auto [line, inner] = unwrap(fetched ? std::string_view{*fetched} : "");
    if (const auto label = from_json<FileCallLabel>(line)) {
      take(*label, unwrap(inner));
    } else {
      fetch_at_ = asked_at + retry_pause;  // The engine tells of a market that is out.
    }
  });
  return retry_pause;
}

// A new tenant's first upload comes before its first job, and needs a user of the pool already.
std::optional<Error> FileService::serve_from_pool(const FileCallLabel& label,
                                                  std::string_view signed_file_call) const {
  const std::string& tenant = label.tenant;
  const auto key = label.grants.empty() ? claimed_signer(Signed::file_call, signed_file_call)
                                        : claimed_signer(Signed::grant, label.grants.front());
  if (!key || !check_party_name(tenant)) return std::nullopt;
  const auto file_call = from_json<FileCall>(
      verified(label, *key, Signed::file_call, signed_file_call, clock_.now()).value_or(""));
  if (!file_call) return std::nullopt;
  if (!writes(file_call->action))
    return Error{Reason::not_found, "you have no files at this site yet"};
  if (label.is_unfunded) {
    return Error{Reason::insufficient_credit, "the site gives a user only to a tenant with credit",
                 "ask the ledger's admin for some"};
  }
  if (tenancy_.lease(tenant, *key))
    return Error{Reason::unavailable, "the site is giving you a user"};
  return Error{Reason::forbidden, "the site's pool of users is used up",
               "ask its operator to enlarge it"};
}

Result<FileCall> FileService::open_by_pass(std::string_view pass, const FileCallLabel& label,
                                           std::string_view line) const {
  const auto terms = from_json<ReadingPass>(pass, UnknownFields::refuse);
  if (!terms || terms->tenant != label.tenant || terms->expires_at <= clock_.now()) {
    return fail(Reason::forbidden, "your permission to read results in the portal has expired",
                "run 'spillway login' again");
  }
  auto file_call = from_json<FileCall>(line, UnknownFields::refuse);
  if (!file_call || (is_one_of(file_call->action, FileAction::list, FileAction::read) &&
                     !file_call->job_folder.empty()))
    return file_call;
  return fail(Reason::forbidden, "the portal can only read jobs' folders",
              "use 'spillway files' for the rest");
}

Result<FileService::Opened> FileService::open(const Site& site, const FileCallLabel& label,
                                              std::string_view line) const {
  const std::string& tenant = label.tenant;
  const bool by_pass = !label.pass.empty();
  const Signed type = by_pass ? Signed::pass : Signed::file_call;
  const std::string_view proof = by_pass ? std::string_view{label.pass} : line;
  const auto key = site.tenant_keys.find(tenant);
  if (key == site.tenant_keys.end() && !site.config.pool.users.empty() &&
      !site.removed.contains(tenant)) {
    if (auto answer = serve_from_pool(label, proof)) return fail(std::move(*answer));
  }
  const auto payload = key == site.tenant_keys.end()
                           ? fail(Reason::forbidden, "")
                           : verified(label, key->second, type, proof, clock_.now());
  if (!payload) {
    return fail(Reason::forbidden,
                fmt::format("site '{}' does not serve tenant {} with this key",
                            site.config.site.name, in_quotes(tenant)),
                "ask its operator to add your public key");
  }
  auto file_call = by_pass ? open_by_pass(*payload, label, line)
                           : from_json<FileCall>(*payload, UnknownFields::refuse);
  if (!file_call) return fail(file_call.error());
  Opened opened{std::move(*file_call)};
  if (!label.grants.empty()) opened.grant = peek_grant(label.grants.back()).value();
  opened.file_call.delegate = opened.grant ? delegate_of(*opened.grant) : "";
  return opened;
}

Result<void> FileService::check_reach(const std::string& tenant, const Grant& grant,
                                      const std::string& folder) {
  if (folder.empty()) return {};
  auto& known = tenants_[tenant].last_author;
  if (!known || known->first != folder) {
    auto author = tenancy_.author_of(tenant, folder);
    if (!author && author.error().reason == Reason::unavailable)
      return fail(note_site_fault(tenant, author.error()));
    if (!author) return fail(author.error());
    known.reset();
    if (*author) known = {folder, std::move(**author)};
  }
  if (known && is_own(known->second, grant)) return {};
  return fail(Reason::not_found,
              fmt::format("the site knows no job of {} with that folder", holder_of(grant)),
              "wait until the site has the job; the tenant's own key reaches every folder");
}

void FileService::take(const FileCallLabel& label, const Parcel& parcel) {
  ++under_way_;
  const std::string& tenant = label.tenant;
  const std::shared_ptr<const Site> site = tenancy_.site();
  const auto opened = open(*site, label, parcel.line);
  if (!opened) return answer(label.id, refusal_parcel(opened.error()));
  const FileCall& file_call = opened->file_call;
  const auto reply = [this, site, id = label.id,
                      asked = std::string{file_call.challenge.empty() ? "" : parcel.line}](
                         Result<std::string> done) {
    std::string text = done ? std::move(*done) : refusal_parcel(done.error());
    answer(id, asked.empty() ? std::move(text) : sign_answer(asked, text, site->key));
  };
  Tenant& caller = tenants_[tenant];
  if (label.pass.empty() && !use_ticket(caller, file_call))
    return reply(to_json(FileAnswer{.ticket = issue_ticket(caller)}));
  if (caller.under_way == under_way_per_tenant)
    return reply(fail(Reason::unavailable, "the site is busy with your other transfers"));
  if (opened->grant) {
    if (auto within = check_reach(tenant, *opened->grant, file_call.job_folder); !within)
      return reply(fail(within.error()));
  }
  ++caller.under_way;
  if (file_call.action == FileAction::job) {
    const auto signer = label.grants.empty() ? claimed_signer(Signed::file_call, parcel.line)
                                             : claimed_signer(Signed::grant, label.grants.front());
    return run_job_call_(
        {tenant, file_call.job_folder, opened->grant, signer.value(), site->tenant_keys.at(tenant)},
        file_call.job.value_or(JobCall{}), [&caller, reply](Result<JobAnswer> done) {
          --caller.under_way;
          reply(done ? Result<std::string>{to_json(FileAnswer{.job = std::move(*done)})}
                     : fail(done.error()));
        });
  }
  tenant_files_.run(tenant, site->config.tenants.at(tenant).user, file_call, parcel.data,
                    [this, &caller, tenant, reply](Result<std::string> done) {
                      --caller.under_way;
                      if (!done) return reply(fail(note_site_fault(tenant, done.error())));
                      if (caller.outage) caller.outage->recovered(clock_.ticks());
                      reply(std::move(done));
                    });
}

// The cause and the fix go to the log, for the operator. Returns what the tenant is told instead.
Error FileService::note_site_fault(const std::string& tenant, const Error& error) {
  std::optional<Outage>& outage = tenants_[tenant].outage;
  if (!outage)
    outage.emplace("access to the files of tenant " + tenant, retry_pause, fault_log_interval);
  outage->failed(error, clock_.ticks());
  if (error.reason == Reason::unavailable) {
    return {Reason::unavailable, "the site cannot read or write your files just now",
            "try again later, and tell its operator if this lasts"};
  }
  return {Reason::internal, "a fault at the site keeps it from serving your files",
          "tell its operator, whose log has the cause"};
}

bool FileService::use_ticket(Tenant& caller, const FileCall& file_call) const {
  const auto found = std::ranges::find(caller.tickets, file_call.ticket, &Ticket::text);
  if (found == caller.tickets.end() || file_call.number <= found->last_number ||
      clock_.ticks() - found->used_at > ticket_idle_max)
    return false;
  caller.tickets.erase(found);
  caller.tickets.push_back({file_call.ticket, clock_.ticks(), file_call.number});
  return true;
}

std::string FileService::issue_ticket(Tenant& caller) const {
  if (caller.tickets.size() == tickets_per_tenant) caller.tickets.pop_front();
  return caller.tickets.emplace_back(random_hex(16), clock_.ticks()).text;
}

// The tenant repeats a file call whose answer is lost.
void FileService::answer(const std::string& id, std::string parcel) {
  source_.answer(id, std::move(parcel), [this](const Result<void>&) { --under_way_; });
}

}  // namespace spillway
