// spillway update
#include "cli/submit/update.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "adapters/sbatch/options.hpp"
#include "cli/framework/paging.hpp"
#include "cli/framework/wording.hpp"
#include "cli/jobs/posted_request.hpp"
#include "cli/submit/commands.hpp"
#include "cli/submit/job_draft.hpp"
#include "cli/submit/site_choice.hpp"
#include "core/base/text.hpp"
#include "core/request/amendment.hpp"

namespace spillway::cli {
namespace {

using enum Parameter::Kind;
using ledger::AmendmentOutcome;

constexpr Seconds answer_patience{90};
constexpr std::chrono::hours lifetime{1};

std::vector<Parameter> parameters() {
  return with_connection(
      {{option, "--class", "A priority class that `spillway offers` shows", "NAME"},
       {option, "--throttle", "How many of an array's tasks may run at once; 0 for all", "N"},
       {option, "--ceiling", "The most to pay; by default, for one full run", "AMOUNT"},
       {flag, "--dry-run", "Change nothing; show the new terms"},
       json_flag()});
}

[[noreturn]] void refuse_the_rest() {
  throw Failure{Reason::invalid,
                "only a job's resources, time, partition, class, name and throttle can change",
                "for the rest, cancel it and run `spillway resubmit`; `spillway hold` holds it"};
}

void check_own_options(const std::vector<std::string>& words) {
  const std::vector<Parameter> ours = parameters();
  for (const std::string& each : words) {
    const std::string name = each.substr(0, each.find('='));
    if (std::ranges::count(own_parameters(), name, &Parameter::name) >
        std::ranges::count(ours, name, &Parameter::name))
      refuse_the_rest();
  }
}

std::int64_t throttle_in(std::string_view text) {
  if (const auto count = parse_integer(text); count >= 0) return *count;
  throw Failure{Reason::invalid, "a throttle cannot be " + in_quotes(text),
                "give a number of tasks, or 0 for no limit"};
}

// sbatch has no spelling for a throttle alone or for more time, so these two are taken out first.
JobChange change_in(sbatch::CommandLine line) {
  JobChange change;
  if (line.own.contains("throttle")) change.throttle = throttle_in(line.own["throttle"].back());
  std::erase_if(line.settings, [&](const sbatch::Setting& setting) {
    const std::string& value = setting.value;
    if (setting.option->name == "array" && value.starts_with('%')) {
      change.throttle = throttle_in(value.substr(1));
      return true;
    }
    if (setting.option->name != "time" || (!value.starts_with('+') && !value.starts_with('-')))
      return false;
    const sbatch::CommandLine alone{.settings = {{setting.option, value.substr(1), setting.where}}};
    change.more_minutes =
        (value.starts_with('-') ? -1 : 1) *
        must(sbatch::change_job({}, alone, {})).spec.resources.minutes.value_or(0);
    return true;
  });
  change.line = std::move(line);
  return change;
}

JobSpec spec_after(const JobRequest& before, const JobChange& change, const Arguments& options,
                   const Offering& offering) {
  const auto job = must(sbatch::change_job({.spec = before.spec}, change.line, {}));
  JobSpec spec = job.spec;
  if (const std::string qos = lower_case(job.labels.qos); !qos.empty()) spec.priority_class = qos;
  spec.priority_class = lower_case(options.get("--class", spec.priority_class));
  if (change.throttle && !spec.array)
    throw Failure{Reason::invalid, "the job is no array, so it has no throttle", "leave that out"};
  if (change.throttle) spec.array->throttle = *change.throttle;
  if (change.more_minutes != 0) {
    *spec.resources.minutes += change.more_minutes;
    if (*spec.resources.minutes < 1)
      throw Failure{Reason::invalid, "that would leave the job no time", "cancel it instead"};
  }
  if (const Partition* partition = find_partition(offering, spec.partition);
      partition && spec.resources.minutes == 0)
    spec.resources.minutes = partition->max_minutes;

  JobRequest asked = before;
  asked.spec = spec;
  const Labels of_terms{.partition = job.labels.partition, .qos = job.labels.qos};
  if (amended(before, terms_of(asked)) != asked || !job.begin.empty() || !job.mail.events.empty() ||
      job.labels != of_terms)
    refuse_the_rest();
  for (const std::string& notice : job.notices) say(notice);
  return spec;
}

Money in_proportion(Money amount, std::int64_t part, std::int64_t whole) {
  __extension__ using Wide = __int128;
  return {static_cast<std::int64_t>(
      std::min<Wide>((Wide{amount.micros} * part + whole - 1) / whole, money_max.micros))};
}

// A ceiling that the tenant had set above a full run stays as far above it.
void price(JobRequest& after, const JobRequest& before, const ledger::Job& job,
           const Offering& offering) {
  const auto quoted = quote(after.spec, offering);
  const bool is_new = reshapes(before, after) || lengthens(before, after);
  if (is_new) {
    after.spec = must(quoted).spec;
    after.prices = quoted->prices;
    after.preemptible = quoted->preemptible;
    if (after.preemptible && !before.preemptible) say(preemption_notice(*quoted, offering));
  }
  const auto earlier = quote(before.spec, offering);
  const bool is_at_same_prices = earlier && earlier->prices == before.prices;
  if (after.spec.max_cost && !is_new) return;
  // Its earlier runs may have cost more than one can now, so its ceiling does not fall.
  const bool keeps_ceiling =
      job.status.started_at && (after.spec.array || after.spec.requeue || after.spec.runs);
  if (quoted && (is_new || is_at_same_prices)) {
    after.ceiling = quoted->ceiling;
    if (is_at_same_prices && earlier->ceiling > Money{} && !after.spec.max_cost && !keeps_ceiling)
      after.ceiling =
          in_proportion(before.ceiling, quoted->ceiling.micros, earlier->ceiling.micros);
  } else {
    // Each of a run's amounts is rounded up.
    const std::int64_t slack = std::ssize(tasks_of(after.spec)) * after.spec.runs.value_or(1);
    after.ceiling =
        std::min(before.ceiling, in_proportion(before.ceiling, *after.spec.resources.minutes,
                                               *before.spec.resources.minutes) +
                                     Money{slack});
  }
  if (keeps_ceiling) after.ceiling = std::max(after.ceiling, before.ceiling);
}

JobRequest request_after(const JobRequest& before, const ledger::Job& job, const JobChange& change,
                         const Arguments& options, const Offering& offering) {
  JobRequest after = before;
  after.spec = spec_after(before, change, options, offering);
  if (job.status.started_at) must(check_change_after_start(before, after));
  price(after, before, job, offering);
  if (job.status.started_at && !check_change_after_start(before, after)) {
    throw Failure{Reason::not_offered,
                  fmt::format("site '{}' no longer sells time at this job's prices", job.site),
                  "have the job save its work, and run it again with `spillway resubmit`"};
  }
  if (options.has("--ceiling"))
    after.ceiling = value_of("--ceiling", parse_money(options.get("--ceiling")));
  must(check_amendment(before, after, offering));
  return after;
}

ledger::Job await_answer(ledger::Client& client, ledger::Job job, const std::string& text) {
  const auto deadline = std::chrono::steady_clock::now() + answer_patience;
  const auto is_awaited = [&] { return job.amendment->outcome == AmendmentOutcome::proposed; };
  Retry retry = Retry::lasting();
  for (Pace pace; job.amendment && is_awaited() && std::chrono::steady_clock::now() < deadline;) {
    pace.wait();
    job = must(retry([&] { return client.job(job.id, Seconds{10}, ledger::Until::answered); }));
  }
  const std::string look = fmt::format("`spillway show {}` has", job.id);
  if (!job.amendment || job.amendment->digest != sha256_hex(text))
    throw Failure{Reason::conflict, "the job has been changed again meanwhile",
                  look + " its terms"};
  if (is_awaited()) {
    throw Failure{Reason::unavailable,
                  fmt::format("site '{}' has not answered yet, and may still make the change "
                              "within the hour",
                              job.site),
                  look + " its answer once it comes"};
  }
  if (job.amendment->outcome == AmendmentOutcome::applied) return job;
  throw Failure{Reason::conflict,
                fmt::format("job {} goes on unchanged: {}", job.id, job.amendment->refusal.text)};
}

std::string in_words(const JobRequest& request) {
  const JobSpec& spec = request.spec;
  return printable(fmt::format(
      "--job-name={} --partition={}{}{} {}, for at most {}", spec.name, spec.partition,
      spec.priority_class.empty() ? "" : " --class=", spec.priority_class,
      as_options(spec.resources, spec.array), with_currency(request.ceiling, request.currency)));
}

int update(const Arguments& arguments) {
  check_own_options(arguments.unparsed);
  auto [line, id] = read_options_around_id(arguments.unparsed, parameters(), "update");
  if (line.help || line.version) {
    print(line.help ? arguments.help : version_line);
    return 0;
  }
  const bool json = line.own.contains("json");
  const bool is_dry = line.own.contains("dry-run");
  const ledger::Job job = change_job(must(parse_job_name(id)), change_in(std::move(line)));
  if (json && !is_dry) print_json(job);
  return 0;
}

}  // namespace

JobChange read_change(const std::vector<std::string>& words) {
  return change_in(read_command_line(words, parameters()));
}

ledger::Job change_job(const JobName& name, const JobChange& change) {
  if (name.task) {
    throw Failure{Reason::invalid, "a change is for a whole array, and not for one of its tasks",
                  "name job " + name.id};
  }
  Arguments options;
  for (const auto& [own, values] : change.line.own) options.given["--" + own] = values;
  if (change.line.settings.empty() && !change.throttle && change.more_minutes == 0 &&
      !options.has("--class") && !options.has("--ceiling"))
    throw Failure{Reason::invalid, "nothing is to change",
                  "give an option, such as --time=2:00:00"};
  auto client = connect(options);
  Retry retry = Retry::brief();
  const ledger::Info info = must(retry([&] { return client.info(); }));
  if (!supports(info.features, Feature::amendments)) {
    throw Failure{Reason::not_offered, "this ledger cannot change a job",
                  "cancel it and run `spillway resubmit`, or ask the admin to upgrade Spillway"};
  }
  ledger::Job job = must(retry([&] { return client.job(name.id); }));
  if (is_final(job.status.state)) {
    throw Failure{Reason::conflict,
                  fmt::format("job {} is already {}", job.id, name_of(job.status.state)),
                  "`spillway resubmit` runs it again with other options"};
  }
  Trust{options, client}.check_job(name.id, job);
  const PostedRequest posted = posted_request_of(client, job);
  check_signers(posted, job, must(retry([&] { return client.whoami(); })), options);
  const JobRequest& before = posted.request;
  const auto offers = all_offers(client);
  const JobRequest after =
      request_after(before, job, change, options, offer_of(offers, job.site).offering);

  Amendment amendment = terms_of(after);
  amendment.request = job.request;
  amendment.number = job.amendment.value_or(ledger::AmendmentState{}).number + 1;
  amendment.expires_at = info.now + lifetime;
  if (options.has("--dry-run")) {
    options.has("--json") ? print_json(amendment) : print(in_words(after) + "\n");
    return job;
  }
  if (after != before) {
    const std::string text = sign_amendment(amendment, caller_key(options));
    job = await_answer(client, must(retry([&] { return client.amend(job.id, text); })), text);
  }
  if (!options.has("--json") && program_name() == "spillway")
    say(fmt::format("job {} now has {}", job.id, in_words(after)));
  return job;
}

Command update_command() {
  auto all = parameters();
  all.insert(all.begin(), {word, "ID", "A job that has not ended"});
  return {.name = "update",
          .summary = "Change a job's resources, time, partition, class, name or throttle",
          .parameters = all,
          .example = "spillway update 12 --time=+30",
          .run = update,
          .details =
              "spillway update ID [OPTIONS] [SBATCH OPTIONS]\n\n"
              "Of a job that has started, only the time and the throttle can change. A time "
              "that starts with + or - is added to the job's own.",
          .parses_itself = true};
}

}  // namespace spillway::cli
