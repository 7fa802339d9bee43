#include "daemon/state/damage.hpp"

#include <fmt/core.h>

#include "adapters/log/log.hpp"
#include "core/base/text.hpp"

namespace spillway {
namespace {

constexpr std::int64_t jobs_per_page = 256;
constexpr std::size_t findings_max = 100;

template <class Read>
std::optional<std::string> damage_in(const Read& read) try {
  read();
  return std::nullopt;
} catch (const Damage& damage) {
  return damage.what();
}

std::string in_words(const JobLabel& job, const std::string& cause) {
  return printable(
      fmt::format("job {} of tenant {} has a damaged row ({})", job.id, job.tenant, cause));
}

bool has_damaged_request(Journal& journal, const Digest& digest) {
  return damage_in([&] { read_request(journal, digest); }).has_value();
}

void write_anew(Journal& journal, const Job& job) {
  const Digest& digest = job.row().digest;
  journal.replace_job(digest, job.row().need, to_json(job.progress()));
  if (has_damaged_request(journal, digest)) journal.reduce_request(digest, to_json(job.request()));
  for (const auto& [index, progress] : journal.tasks(digest)) journal.remove_task(digest, index);
  for (const auto& [index, task] : job.tasks()) journal.save_task(digest, index, to_json(task));
}

void drop_damaged_parts(Journal& journal, const Digest& digest) {
  journal.replace_job(digest, {}, {});
  if (!from_json<JobProgress>(journal.job(digest)->progress)) {
    const Explanation why{ReasonCode::lost_by_site, "its row in the site's journal was damaged"};
    const JobProgress unknown{.reported = status_with(JobState::lost, why)};
    journal.replace_job(digest, {}, to_json(unknown));
  }
  if (has_damaged_request(journal, digest)) reduce_to_outline(journal, digest, {});
  for (const auto& [index, progress] : journal.tasks(digest)) {
    if (!from_json<Task>(progress)) journal.remove_task(digest, index);
  }
}

}  // namespace

std::optional<std::string> set_aside_damaged(Journal& journal, const JobTable& jobs,
                                             AuditLog& audit, Timestamp now, const Digest& digest,
                                             const std::string& cause) {
  const auto label = journal.label(digest);
  if (!label) {
    journal.recount({.digest = digest});
    return std::nullopt;
  }
  const Job* const held = jobs.find(digest);
  const bool is_taken_out = !held && !label->finished;
  const std::string what = fmt::format("{}, which is set aside; {}", in_words(*label, cause),
                                       is_taken_out ? "the job is fetched from its market again"
                                                    : "the job needs nothing more from it");
  journal.set_aside(digest, now, what, journal.raw_job(digest));
  journal.add_audit(
      {.at = now, .event = "set_aside", .tenant = label->tenant, .job = label->id, .detail = what});
  audit.count("set_aside");
  log::error("{}", what);
  journal.recount(*label);
  if (is_taken_out) {
    journal.forget_job(digest);
    journal.reread_feed(label->market, false);
    return label->market;
  }
  held ? write_anew(journal, *held) : drop_damaged_parts(journal, digest);
  return std::nullopt;
}

Result<JournalFindings> examine(Journal& journal) {
  auto findings = journal.read([&]() -> Result<JournalFindings> {
    return JournalFindings{journal.unreadable_rows(), journal.set_aside_lately(findings_max)};
  });
  // A transaction for each page, so that a running daemon's log can be folded in meanwhile.
  for (std::int64_t after = 0; findings && findings->damage.size() < findings_max;) {
    const auto last = journal.read([&]() -> Result<std::int64_t> {
      const auto page = journal.labels_after(after, jobs_per_page);
      for (const JobLabel& job : page) {
        const auto cause = damage_in([&] {
          read_job(journal, journal.job(job.digest).value());
          journal.billed(job.digest);
          journal.meters(job.digest);
        });
        if (cause) findings->damage.push_back(in_words(job, *cause));
      }
      return page.empty() ? after : page.back().number;
    });
    if (!last) return fail(last.error());
    if (std::exchange(after, *last) == *last) break;
  }
  return findings;
}

}  // namespace spillway
