#include "cli/jobs/job_filter.hpp"

#include <fmt/format.h>
#include <fnmatch.h>

#include <algorithm>

#include "cli/framework/paging.hpp"
#include "core/base/text.hpp"
#include "ledger/input_limits.hpp"

namespace spillway::cli {
namespace {

using enum Parameter::Kind;

std::vector<Parameter> filters() {
  return {{option, "--state", "Only jobs in one of these states, such as failed,timeout", "LIST"},
          {flag, "--open", "Only those that have not ended"},
          {option, "--name", "Only those of this name; a * stands for any text", "NAME"},
          {option, "--project", "Only those with this tag", "TEXT"},
          {option, "--site", "Only those at this site", "NAME"},
          {option, "--since", "Only those posted since then: 2h, 7d, or a date in UTC", "TIME"},
          {option, "--until", "Only those posted before then", "TIME"},
          {option, "--parent", "Only those of this workflow", "ID"}};
}

// An empty value is most often a shell variable that was not set, and must not pick every job.
std::optional<std::string> text_of(const Arguments& arguments, const std::string& name) {
  if (!arguments.has(name)) return std::nullopt;
  if (std::string text = arguments.get(name); !text.empty()) return text;
  throw Failure{Reason::invalid, name + " is empty", "give it a value, or leave it out"};
}

std::optional<Timestamp> time_of(const Arguments& arguments, const std::string& name,
                                 Timestamp now) {
  const auto text = text_of(arguments, name);
  if (!text) return std::nullopt;
  if (const auto ago = parse_duration(*text)) return now - *ago;
  for (const char* rest : {"", "Z", ":00Z", "T00:00:00Z"}) {
    if (const auto time = parse_rfc3339(*text + rest)) return *time;
  }
  throw Failure{Reason::invalid, fmt::format("{} cannot be {}", name, in_quotes(*text)),
                "write how long ago, as 90m or 7d, or a time in UTC, as 2026-03-01 or "
                "2026-03-01T12:00"};
}

// Names such as run[1] are common, so only the star means something.
std::optional<std::string> pattern_of(const std::optional<std::string>& name) {
  if (!name) return name;
  std::string pattern;
  for (const char each : *name)
    (pattern += std::string_view{"[?\\"}.contains(each) ? "\\" : "") += each;
  return pattern;
}

std::vector<JobState> states_in(const std::string& list) {
  std::vector<JobState> states;
  for (const std::string_view word : split_at(list, ',')) {
    const auto state = from_name<JobState>(lower_case(trimmed(word)));
    if (!state) {
      throw Failure{Reason::invalid, in_quotes(word) + " is not a job's state",
                    fmt::format("choose from {}", fmt::join(names_of(JobState{}), ", "))};
    }
    states.push_back(*state);
    // To a user of Slurm, every job that waits is pending.
    if (state == JobState::pending)
      states.insert(states.end(), {JobState::posted, JobState::waiting});
  }
  return states;
}

template <class Keep>
Result<ledger::Page<ledger::Job>> kept_of(Result<ledger::Page<ledger::Job>> page,
                                          const Keep& keep) {
  if (page) std::erase_if(page->items, [&](const ledger::Job& job) { return !keep.matches(job); });
  return page;
}

}  // namespace

std::vector<Parameter> with_job_filters(std::vector<Parameter> parameters) {
  std::ranges::move(filters(), std::back_inserter(parameters));
  return with_connection(std::move(parameters));
}

JobFilter::JobFilter(const Arguments& arguments, Timestamp now)
    : is_given_(std::ranges::any_of(
          filters(), [&](const Parameter& each) { return arguments.has(each.name); })),
      query_{.only_open = arguments.has("--open"),
             .since = time_of(arguments, "--since", now),
             .parent = text_of(arguments, "--parent").value_or("")},
      states_(states_in(text_of(arguments, "--state").value_or(""))),
      name_(pattern_of(text_of(arguments, "--name"))),
      project_(text_of(arguments, "--project")),
      site_(text_of(arguments, "--site")),
      until_(time_of(arguments, "--until", now)) {
  query_.only_open |= !states_.empty() && std::ranges::none_of(states_, is_final);
}

bool JobFilter::matches(const ledger::Job& job) const {
  return (states_.empty() || std::ranges::count(states_, job.status.state) > 0) &&
         (!name_ || fnmatch(name_->c_str(), job.name.c_str(), 0) == 0) &&
         project_.value_or(job.project) == job.project && site_.value_or(job.site) == job.site &&
         job.posted_at >= query_.since && (!until_ || job.posted_at < until_);
}

Result<ledger::Page<ledger::Job>> JobFilter::page(ledger::Client& client,
                                                  const std::string& after) const {
  ledger::JobQuery query = query_;
  query.after = after;
  return kept_of(client.search(query), *this);
}

std::vector<ledger::Job> JobFilter::newest(ledger::Client& client, std::int64_t count) const {
  std::vector<ledger::Job> jobs;
  ledger::JobQuery query = query_;
  query.newest_first = true;
  query.limit = is_given_ ? 0 : std::min(count, limits::page_items);
  for_each_item(
      [&](const std::string& after) {
        query.after = after;
        auto found = kept_of(client.search(query), *this);
        if (found && std::ssize(found->items) >= count - std::ssize(jobs)) found->next.reset();
        return found;
      },
      [&](ledger::Job& job) {
        if (std::ssize(jobs) < count) jobs.push_back(std::move(job));
      });
  std::ranges::reverse(jobs);
  return jobs;
}

std::vector<JobName> names_unless_filtered(const Arguments& arguments, const JobFilter& filter) {
  if (arguments.has("ID") == filter.is_given()) {
    throw Failure{Reason::invalid,
                  filter.is_given() ? "ids and filters do not go together" : "no job is named",
                  "give either ids, or filters such as --name"};
  }
  return names_in(arguments);
}

}  // namespace spillway::cli
