#include "cli/inside/job_link.hpp"

#include <fmt/core.h>

#include "cli/framework/paging.hpp"
#include "core/base/text.hpp"
#include "core/ports/workspace.hpp"

namespace spillway::cli {
namespace {

constexpr Seconds busy_patience{10};  // A site takes only a few of a tenant's calls at a time.

}  // namespace

JobLink::JobLink(Arguments options, JobName name)
    : options_(std::move(options)),
      name_(std::move(name)),
      job_(must(Retry::brief()([&] { return client_.job(name_.id); }))) {
  trust_.check_job(name_.id, job_);
  if (const Status& status = job_.status; status.state != JobState::running) {
    throw Failure{Reason::conflict,
                  fmt::format("job {} is not running, but {}", job_.id, name_of(status.state)),
                  is_final(status.state) ? "" : "try again once `spillway show` has it running"};
  }
  if (name_.task && !job_.array)
    throw Failure{Reason::not_found, fmt::format("job {} is no array", job_.id), "name it alone"};
  remote_.emplace(client_, trust_, caller_key(options_), able_site(),
                  folder_name(job_.id, job_.request));
}

TrustedSite JobLink::able_site() {
  for (const ledger::Offer& offer : all_offers(client_)) {
    if (offer.offering.site != job_.site || !supports(offer.offering.features, Feature::job_calls))
      continue;
    TrustedSite site = trust_.site(offer);
    site.signs = true;  // Whatever the ledger says of it.
    return site;
  }
  throw Failure{Reason::not_offered,
                fmt::format("site '{}' passes nothing on to a running job", job_.site),
                "ask its operator to upgrade Spillway"};
}

JobAnswer JobLink::call(JobCall call) {
  if (name_.task && call.tasks.empty()) call.tasks = {*name_.task};
  const auto deadline = std::chrono::steady_clock::now() + busy_patience;
  for (Pace pace;;) {
    pace.wait();
    auto answer = remote_->try_once({.action = FileAction::job, .job = call});
    if (answer || answer.error().reason != Reason::unavailable ||
        call.action == JobAction::signal || std::chrono::steady_clock::now() > deadline)
      return must(std::move(answer)).job.value_or(JobAnswer{});
  }
}

std::optional<Status> JobLink::end_within(Seconds patience) {
  const Status status =
      name_.task
          ? client_.task(name_.id, *name_.task, patience).value_or(ledger::Task{}).status.status
          : client_.job(name_.id, patience).value_or(ledger::Job{}).status;
  return is_final(status.state) ? std::optional{status} : std::nullopt;
}

ledger::Job await_start(ledger::Client& client, const std::string& id, bool is_quiet) {
  Retry retry = Retry::lasting();
  Pace pace;
  for (Seconds wait{3};; wait = Seconds{30}) {
    pace.wait();
    ledger::Job job = must(retry([&] { return client.job(id, wait, ledger::Until::started); }));
    if (job.status.state == JobState::running) return job;
    if (is_final(job.status.state)) {
      throw Failure{Reason::conflict, fmt::format("job {} is {}: {}", id, name_of(job.status.state),
                                                  job.status.reason)};
    }
    if (!std::exchange(is_quiet, true))
      say(fmt::format("job {} queued and waiting for resources: {}", id, job.status.reason));
  }
}

Parameter node_option() {
  return {Parameter::Kind::option, "--node", "Which of the job's nodes, counted from 0", "N"};
}

std::int64_t node_in(const Arguments& arguments) {
  const std::string text = arguments.get("--node", "0");
  if (const auto node = parse_integer(text); node >= 0) return *node;
  throw Failure{Reason::invalid, "--node cannot be " + in_quotes(text),
                "give 0 for the job's first node, 1 for its second, and so on"};
}

}  // namespace spillway::cli
