// An input is the JSON inside a JWS. Whoever holds a key can sign anything, so it is signed here.
#include "core/billing/verify.hpp"
#include "core/ports/market.hpp"
#include "core/request/amendment.hpp"
#include "core/request/grant.hpp"
#include "core/transfer/file_call.hpp"
#include "tests/fuzz/target.hpp"

namespace spillway::fuzz {
namespace {

const SecretKey signer = SecretKey::from_seed("signer");
const PublicKey key = signer.public_key();

void try_request(std::string_view text) {
  if (!document<JobRequest>(text)) return;
  const std::string compact = sign_jws(Signed::request, text, signer);
  const auto request = open_request(compact, key);
  if (!accepted(request)) return;
  require(check_spec(request->spec).has_value(), "an opened request is well formed", text);
  require(!tasks_of(request->spec).empty(), "it has a task", text);
  require(peek_request(compact) == request, "peeking and opening read alike", text);
  require(open_request(sign_request(*request, signer), key) == request, "it can be signed", text);
  if (const auto grants = open_grants(request->grants, key); accepted(grants)) {
    accepted(check_granted(*request, *grants, key));
  }
}

void try_amendment(std::string_view text) {
  if (!document<Amendment>(text)) return;
  const auto opened = open_amendment(sign_jws(Signed::amendment, text, signer));
  if (!accepted(opened)) return;
  const JobRequest before{.spec = {.script = {"#!"}, .array = Array{"0"}}};
  const JobRequest after = amended(before, opened->terms);
  require(check_spec(after.spec).has_value(), "an amended job is well formed", text);
  require(amended(before, terms_of(after)) == after, "an amendment holds all that changes", text);
}

void try_grant(std::string_view text) {
  if (!document<Grant>(text)) return;
  const std::vector chain{sign_jws(Signed::grant, text, signer)};
  const auto grants = open_grants(chain, key);
  if (!accepted(grants)) return;
  const Grant& grant = grants->front();
  require(grant.budget >= Money{} && grant.budget <= money_max, "a budget is in range", text);
  require_readable(over_budget(grant, money_max, money_max).error().cause);
}

void try_usage(std::string_view text) {
  const auto record = document<UsageRecord>(text);
  if (!record) return;
  require(open_usage(sign_usage(*record, signer), key) == *record, "a record can be signed", text);
  const std::string compact = sign_jws(Signed::usage, text, signer);
  UsageVerifier verifier{{key}};
  if (!accepted(verifier.add(compact))) return;
  accepted(verifier.finish());
  require(!accepted(verifier.add(compact)), "no record counts twice", text);
}

void try_statement(std::string_view text) {
  if (!document<Statement>(text)) return;
  const auto statement = open_statement(sign_jws(Signed::statement, text, signer), {key});
  if (accepted(statement)) accepted(UsageVerifier{{key}, *statement}.finish());
}

void try_billing_details(std::string_view text) {
  const auto details = document<BillingDetails>(text);
  if (!details) return;
  const std::string compact = sign_jws(Signed::billing_details, text, signer);
  const auto opened = open_billing_details(compact, {key}, details->ledger, details->tenant);
  if (accepted(opened)) require_readable(opened->payer.name);
}

void try_answer(std::string_view text) {
  document<FileAnswer>(text);
  require(open_answer("asked", sign_answer("asked", text, signer), key) == text, "an answer opens",
          text);
  require(!accepted(open_answer("asked", text, key)), "no answer opens unsigned", text);
  const std::string vouched = wrap({sign_jws(Signed::answer, text, signer), text});
  require(!accepted(open_answer("asked", vouched, key)), "no text holds its own hash", text);
}

void try_head(std::string_view text) {
  if (!document<SignedHead>(text)) return;
  const auto head = open_head(sign_jws(Signed::head, text, signer), {key});
  if (!accepted(head)) return;
  UsageVerifier verifier{{key}};
  if (accepted(verifier.hold_against(*head, std::nullopt)))
    require(!accepted(verifier.finish()), "no head proves an empty file to be a whole chain", text);
}

// Neither is signed, and what a newer program has put into one must not spoil the rest.
void try_link(std::string_view text) {
  for (const FeedEntry& entry : from_json<FeedPage>(text).value_or(FeedPage{}).entries) {
    if (entry.unreadable) require_readable(entry.unreadable->cause);
  }
  for (const Report& report : from_json<ReportBatch>(text).value_or(ReportBatch{}).reports) {
    if (!report.unreadable) continue;
    require_readable(report.unreadable->cause);
    require(accepted(from_json<Report>(report.unreadable->text)),
            "what is set aside can be tried again", text);
  }
  document<std::vector<ReturnedJob>>(text);
}

void try_files(std::string_view text) {
  document<FileCall>(text);
  const auto page = document<FileListPage>(text);
  if (!page) return;
  for (const FileListItem& item : page->items) {
    const std::string& path = item.entry.path.data;
    if (!is_plain_path(path)) continue;
    require(!path.starts_with('/') && !('/' + path + '/').contains("/../") && !path.contains('\0'),
            "a plain path stays inside", path);
    require(!is_contained_link(item.entry) || !item.entry.target.data.starts_with('/'),
            "a contained link is relative", path);
  }
}

}  // namespace
}  // namespace spillway::fuzz

int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  using namespace spillway::fuzz;
  for (const auto attempt : {try_request, try_amendment, try_grant, try_usage, try_statement,
                             try_billing_details, try_head, try_link, try_answer, try_files}) {
    attempt(text_of(data, size));
  }
  return 0;
}
