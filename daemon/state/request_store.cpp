#include "daemon/state/request_store.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "core/base/byte_sizes.hpp"
#include "core/base/input_limits.hpp"

namespace spillway {
namespace {

constexpr std::int64_t tenant_bytes = std::int64_t{4} << 30;
constexpr std::size_t unstarted_bytes_max = 16 * limits::kib;
constexpr std::int64_t evictions_max = 16'384;

}  // namespace

JobRequest read_request(Journal& journal, const Digest& digest) {
  if (const std::string text = journal.request(digest); !text.empty()) {
    if (digest_of(text) != digest)
      throw Damage(digest, "its request is not the one that was signed");
    return intact(peek_request(text), digest);
  }
  const std::string outline = journal.outline(digest);
  return outline.empty() ? JobRequest{} : intact(from_json<JobRequest>(outline), digest);
}

void reduce_to_outline(Journal& journal, const Digest& digest, JobRequest request) {
  JobSpec& spec = request.spec;
  spec.script = {};
  spec.arguments.clear();
  spec.environment.clear();
  spec.secrets.clear();
  spec.sealed_for.clear();
  spec.inputs.reset();
  spec.images.clear();
  spec.conditions.dependencies.clear();
  journal.reduce_request(digest, to_json(request));
}

Result<void> make_room(Journal& journal, const std::string& tenant, std::int64_t bytes) {
  for (std::int64_t evicted = 0; evicted < evictions_max; ++evicted) {
    if (journal.request_bytes(tenant) + bytes <= tenant_bytes) return {};
    const auto oldest = journal.oldest_ended_request(tenant);
    if (!oldest) break;
    reduce_to_outline(journal, *oldest, read_request(journal, *oldest));
  }
  return fail(Reason::too_large,
              fmt::format("the scripts of your open jobs would take more than {} at the site",
                          format_bytes(tenant_bytes)),
              "wait for some to end, or send large data with --send instead of inside a script");
}

void release_if_unstarted(Journal& journal, const Job& job) {
  if (has_started(job) || journal.billed(job.row().digest).amount != Money{}) return;
  if (journal.request(job.row().digest).size() > unstarted_bytes_max)
    reduce_to_outline(journal, job.row().digest, job.request());
}

bool ended_as_one(const Job& job) {
  const JobState state = job.reported().state;
  return job.tasks().size() > limits::tasks_per_status && job.phase() == Phase::finished &&
         (state == JobState::cancelled || state == JobState::rejected) &&
         std::ranges::all_of(job.tasks(), [&](const auto& entry) {
           const Status& own = entry.second.reported();
           return own.state == state && !own.started_at && !own.exit_code;
         });
}

}  // namespace spillway
