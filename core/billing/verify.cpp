#include "core/billing/verify.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "core/base/text.hpp"
#include "core/request/amendment.hpp"

namespace spillway {
namespace {

std::unexpected<Error> out_of_place(std::string_view field, std::int64_t found, std::int64_t due) {
  return fail(Reason::out_of_sequence,
              fmt::format("it has {} {} where {} is due, so a record is {}", field, found, due,
                          found > due ? "missing or out of order" : "repeated or out of order"));
}

std::unexpected<Error> unlinked(std::string_view field) {
  return fail(Reason::out_of_sequence,
              fmt::format("its {} is not the hash of the record before it, so the two come from "
                          "different histories",
                          field));
}

// The commonest cause of a gap is a sound file of another month, or of more tenants.
std::string how_to_export(const Statement& statement) {
  const Summary& summary = statement.summary;
  return printable(fmt::format(
      "unless the file starts at the first record, it must hold just what statement {} covers: "
      "export with --site {} --period {}{}",
      statement.number, statement.site, summary.period,
      summary.tenant.empty() ? "" : " --tenant " + summary.tenant));
}

Result<void> check_ceiling(const UsageRecord& record, Money job_total) {
  if (job_total <= record.ceiling) return {};
  return fail(Reason::invalid, fmt::format("it takes its job to {}, over the ceiling of {}",
                                           to_string(job_total), to_string(record.ceiling)));
}

Result<void> check_amendment(const UsageRecord& record) {
  if (record.amendment.empty()) return {};
  const auto opened = open_amendment(record.amendment);
  if (!opened) return fail(Reason::invalid, "its amendment is not valid: " + opened.error().cause);
  const Amendment& terms = opened->terms;
  if (terms.request != record.request || terms.ledger != record.ledger || terms.site != record.site)
    return fail(Reason::invalid, "its amendment was signed for another job");
  if (terms.ceiling != record.ceiling) {
    return fail(Reason::invalid,
                fmt::format("it has a ceiling of {}, but amendment {} was signed for {}",
                            to_string(record.ceiling), terms.number, to_string(terms.ceiling)));
  }
  if (terms.prices == record.prices) return {};
  return fail(Reason::invalid,
              fmt::format("its prices are not those of amendment {}", terms.number));
}

Result<void> check_amount(const UsageRecord& record) {
  if (record.period != (record.corrects || record.credit
                            ? std::max(record.period, period_at(record.start))
                            : period_at(record.start))) {
    return fail(
        Reason::invalid,
        fmt::format("it is billed in {}, which is not the month of its use", record.period));
  }
  if (record.credit) {
    if (record.amount < Money{} && record.quantities == Quantities{}) return {};
    return fail(Reason::invalid, "it is a credit, but gives nothing back or has quantities");
  }
  const Money total = cost_of(record.earlier + record.quantities, record.prices);
  const Money amount = total - cost_of(record.earlier, record.prices);
  if (record.run_total == total && record.amount == amount) return {};
  return fail(
      Reason::invalid,
      fmt::format(
          "it charges {} for a run total of {}, but its quantities and prices give {} and {}",
          to_string(record.amount), to_string(record.run_total), to_string(amount),
          to_string(total)));
}

}  // namespace

Opened::Opened(std::string_view compact, const PublicKey& tried)
    : key(tried), record(open_usage(compact, tried)), hash(sha256_hex(compact)) {}

JobTotals totals_in_memory() {
  return [totals = std::map<Digest, Money>{}](const UsageRecord& record) mutable {
    return totals[record.request] += record.amount;
  };
}

UsageVerifier::UsageVerifier(Lineage site_keys, std::optional<Statement> statement,
                             JobTotals totals)
    : keys_(std::move(site_keys)),
      statement_(std::move(statement)),
      job_totals_(std::move(totals)) {
  if (!statement_) return;
  std::ignore = extend(keys_, statement_->handovers);
  covered_ = {.period = statement_->summary.period, .tenant = statement_->summary.tenant};
  origin_ = statement_->site + " on ledger " + statement_->ledger;
}

Result<UsageRecord> UsageVerifier::follow_key(std::string_view compact,
                                              Result<UsageRecord> record) {
  if (record || record.error().reason != Reason::unauthenticated) return record;
  const auto signer = claimed_signer(Signed::usage, compact);
  const auto claimed = peek_usage(compact);
  if (!signer || signer == key() || !claimed) return record;
  if (auto followed = extend(keys_, claimed->handovers, present_key_); !followed)
    return fail(followed.error());
  const auto place = static_cast<std::size_t>(std::ranges::find(keys_, *signer) - keys_.begin());
  if (place < present_key_) {
    return fail(Reason::unauthenticated,
                "it is signed with a key that the site had already retired, so it is out of order "
                "or forged");
  }
  if (place == keys_.size()) {
    record.error().fix =
        "give the site's first key, and each key that replaced a lost one; a record with a "
        "handover may also be missing";
    return record;
  }
  present_key_ = place;
  return open_usage(compact, key());
}

Result<UsageRecord> UsageVerifier::add(std::string_view compact, Opened opened) {
  auto record = follow_key(
      compact, opened.key == key() ? std::move(opened.record) : open_usage(compact, key()));
  if (!record) return record;
  const bool covered = statement_ && covered_.covers(*record);
  all_covered_ &= covered || months_;
  if (auto ours = check_origin(*record); !ours) return fail(ours.error());
  if (auto fits = check_against_head(*record, opened.hash); !fits) return fail(fits.error());
  if (auto placed = check_order(*record); !placed) {
    if (statement_ && !all_covered_) placed.error().fix = how_to_export(*statement_);
    return fail(placed.error());
  }
  if (auto summed = check_amount(*record); !summed) return fail(summed.error());
  if (auto agreed = check_amendment(*record); !agreed) return fail(agreed.error());
  if (auto continued = gap_ ? check_ceiling(*record, record->run_total) : check_history(*record);
      !continued)
    return fail(continued.error());
  if (covered && record->currency != statement_->currency) {
    return fail(Reason::invalid,
                fmt::format("it is in {}, but statement {} is in {}", in_quotes(record->currency),
                            printable(statement_->number), in_quotes(statement_->currency)));
  }
  if (covered && record->seq > statement_->summary.last.seq) {
    return fail(Reason::out_of_sequence,
                fmt::format("it is billed in {}, which statement {} had already closed",
                            record->period, printable(statement_->number)));
  }
  head_ = {record->seq, std::move(opened.hash)};
  tenant_heads_[record->tenant] = {record->tenant_seq, head_.hash};
  if (covered) covered_.add(*record, head_.hash);
  return record;
}

Result<void> UsageVerifier::hold_against(SignedHead head, const std::optional<Periods>& months) {
  const auto& open = head.open_months;
  if (months &&
      (open.empty() || months->first < open.begin()->first || months->first > period_at(head.at))) {
    return fail(
        Reason::invalid,
        fmt::format(
            "the head does not cover {}, which is closed, before the first use or after the head",
            months->first),
        "verify a closed month with its --statement");
  }
  std::ignore = extend(keys_, head.handovers);
  origin_ = head.site + " on ledger " + head.ledger;
  signed_head_ = std::move(head);
  months_ = months;
  return {};
}

Result<void> UsageVerifier::check_against_head(const UsageRecord& record, const std::string& hash) {
  if (!signed_head_) return {};
  const SignedHead& head = *signed_head_;
  if (!head.tenant.empty() && record.tenant != head.tenant) {
    return fail(Reason::invalid,
                fmt::format("it is of tenant {}, but the head is of {}", in_quotes(record.tenant),
                            in_quotes(head.tenant)),
                "export the records and their head with one command");
  }
  if (months_ && !months_->holds(record.period)) {
    return fail(
        Reason::invalid,
        fmt::format("it is billed in {}, outside the months to verify", in_quotes(record.period)),
        "give the --period of the export");
  }
  if (record.seq == head.last.seq && hash != head.last.hash)
    return fail(
        Reason::out_of_sequence,
        "it is not the record that the head names, so the two come from different histories");
  has_met_head_ |= record.seq == head.last.seq;
  if (record.seq <= head.last.seq) ++records_by_month_[record.period];
  return {};
}

// Each record is signed with its month and a seq of its own, so as many as the head counts are all.
Result<void> UsageVerifier::finish_with_head() const {
  const SignedHead& head = *signed_head_;
  const std::string name = "the head of " + to_rfc3339(head.at);
  if (months_) {
    for (const auto& [month, count] : head.open_months) {
      const std::int64_t found =
          records_by_month_.contains(month) ? records_by_month_.at(month) : 0;
      if (!months_->holds(month) || found == count) continue;
      return fail(Reason::out_of_sequence,
                  fmt::format("the file is cut off, or a record is missing: {} counts {} in {}, "
                              "but the file has {}",
                              name, count, printable(month), found));
    }
    return {};
  }
  if (head.tenant.empty() && coverage_ == Coverage::tenant) {
    return fail(
        Reason::out_of_sequence,
        fmt::format("{} is of the site's whole chain, but the file lacks seq {}", name, first_gap_),
        "export the records and their head with one command");
  }
  if (has_met_head_) return {};
  return fail(Reason::out_of_sequence,
              fmt::format("the file is cut off: {} names seq {}, but it ends at seq {}", name,
                          head.last.seq, head_.seq),
              "export it again; an export of some months verifies with their --period");
}

Result<void> UsageVerifier::finish() const {
  if (signed_head_) return finish_with_head();
  if (!statement_ || covered_ == statement_->summary) return {};
  const Summary& stated = statement_->summary;
  const std::string name = "statement " + printable(statement_->number);
  const auto fault = [](std::string cause) {
    return fail(Reason::out_of_sequence, std::move(cause));
  };
  if (covered_.records == 0 && head_.seq > 0) {
    return fail(
        Reason::out_of_sequence,
        fmt::format("the file is cut off, or of another month or tenant: it has none of the "
                    "records that {} covers",
                    name),
        how_to_export(*statement_));
  }
  if (covered_.last.seq < stated.last.seq) {
    return fault(
        fmt::format("the file is cut off: {} covers records up to seq {}, but it ends at seq {}",
                    name, stated.last.seq, head_.seq));
  }
  if (covered_.records != stated.records) {
    return fault(fmt::format("a record is missing: {} covers {}, but the file has {} of them{}",
                             name, stated.records, covered_.records,
                             gap_ ? "; the first gap is where " + gap_->cause : ""));
  }
  if (covered_.digest != stated.digest)
    return fault(
        fmt::format("the records are not those that {} covers: their hashes differ", name));
  return fail(
      Reason::invalid,
      fmt::format(
          "the lines of {} do not follow from its records, which add up to {} against its {}", name,
          to_string(covered_.total), to_string(stated.total)));
}

Result<void> UsageVerifier::check_origin(const UsageRecord& record) {
  const std::string origin = record.site + " on ledger " + record.ledger;
  if (origin_.empty()) origin_ = origin;
  if (origin == origin_) return {};
  return fail(Reason::invalid, fmt::format("it is from {}, but what came before is from {}",
                                           printable(origin), printable(origin_)));
}

// Other months' records lie between those of one month, so there the statement's digest decides.
Result<void> UsageVerifier::check_order(const UsageRecord& record) {
  if (record.seq <= head_.seq) return out_of_place("seq", record.seq, head_.seq + 1);
  if (!gap_) {
    if (auto linked = check_links(record); !linked) {
      if (!all_covered_) return linked;
      gap_ = std::move(linked.error());
    }
  }
  if (gap_ && !all_covered_)
    return fail(gap_->reason, "before it, another record was out of place: " + gap_->cause);
  return {};
}

Result<void> UsageVerifier::check_links(const UsageRecord& record) {
  const auto known = tenant_heads_.find(record.tenant);
  const ChainHead tenant_head = known == tenant_heads_.end() ? ChainHead{} : known->second;
  const bool one_tenant = tenant_heads_.size() == (known == tenant_heads_.end() ? 0U : 1U);
  const bool is_next = record.seq == head_.seq + 1;
  const bool is_tenants_next = record.tenant_seq == tenant_head.seq + 1;

  if (!is_next && (record.seq <= head_.seq || !one_tenant)) {
    return out_of_place("seq", record.seq, head_.seq + 1);
  }
  if (!one_tenant && coverage_ == Coverage::tenant) {
    return fail(Reason::out_of_sequence,
                fmt::format("it is of a second tenant, so the file should hold the site's whole "
                            "chain, but seq {} is missing",
                            first_gap_));
  }
  if (!is_tenants_next) {
    return is_next || coverage_ == Coverage::tenant
               ? out_of_place("tenant_seq", record.tenant_seq, tenant_head.seq + 1)
               : out_of_place("seq", record.seq, head_.seq + 1);
  }
  if (is_next && record.prev != head_.hash) return unlinked("prev");
  if (record.tenant_prev != tenant_head.hash) return unlinked("tenant_prev");
  if (!is_next && coverage_ == Coverage::site) {
    coverage_ = Coverage::tenant;
    first_gap_ = head_.seq + 1;
  }
  return {};
}

Result<void> UsageVerifier::check_history(const UsageRecord& record) {
  if (!record.credit) {
    const std::tuple run{record.request, record.task.value_or(0), record.run};
    if (std::exchange(open_runs_[run], record.earlier + record.quantities) != record.earlier) {
      return fail(Reason::invalid,
                  "its earlier quantities are not the sum of its run's previous records");
    }
    if (record.last) open_runs_.erase(run);
  }
  const Money job_total = job_totals_(record);
  if (job_total < Money{})
    return fail(Reason::invalid, "it gives back more than its job was charged");
  return check_ceiling(record, job_total);
}

}  // namespace spillway
