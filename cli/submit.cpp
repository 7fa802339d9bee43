// spillway submit
#include <fmt/format.h>
#include <unistd.h>

#include "adapters/files/files.hpp"
#include "adapters/sbatch/sbatch.hpp"
#include "cli/choice.hpp"
#include "cli/groups.hpp"
#include "cli/job.hpp"
#include "cli/wording.hpp"
#include "core/limits.hpp"
#include "core/text.hpp"

namespace spillway::cli {
namespace {

using enum Parameter::Kind;

constexpr const char* default_expiry = "7d";

// Ours, beside sbatch's.
std::vector<Parameter> own_parameters() {
  return with_connection(
      {{option, "--site", "Where to run; by default the cheapest site that fits", "NAME"},
       {option, "--request-id", "A repeat with this id returns the first job", "ID"},
       {option, "--project", "Your own tag, repeated in the job's usage records", "TEXT"},
       {option, "--expires",
        fmt::format("Give up if it has not started by then ({})", default_expiry), "DURATION"},
       {option, "--ceiling", "The most to pay; by default, for one full run", "AMOUNT"},
       {flag, "--dry-run", "Post nothing; show the request and its highest cost"},
       json_flag()});
}

sbatch::CommandLine read_command_line(const std::vector<std::string>& words) {
  const auto parameters = own_parameters();
  std::vector<sbatch::OwnOption> own;
  own.reserve(parameters.size());
  for (const Parameter& each : parameters) {
    own.push_back({std::string_view{each.name}.substr(2), each.kind == option});
  }
  return must(sbatch::read_command_line(words, own));
}

sbatch::Environment environment() {
  sbatch::Environment variables;
  for (char* const* each = environ; *each != nullptr; ++each) {
    const std::string_view entry = *each;
    const std::size_t equals = entry.find('=');
    if (equals != std::string_view::npos)
      variables.emplace(entry.substr(0, equals), entry.substr(equals + 1));
  }
  return variables;
}

std::string read_script(const sbatch::CommandLine& line) {
  if (line.wrap) return {};
  if (!line.file.empty()) return must(read_file(line.file, limits::script_bytes));
  if (isatty(STDIN_FILENO) == 1) say("reading the script from the terminal; end it with Ctrl-D");
  return must(read_to_end(STDIN_FILENO, "standard input", limits::script_bytes));
}

template <class T>
T value_of(const char* name, const Result<T>& parsed) {
  if (parsed) return *parsed;
  const auto& [reason, cause, fix] = parsed.error();
  throw Failure{reason, fmt::format("{}: {}", name, cause), fix};
}

// All that the tenant asked for.
struct Order {
  Arguments options;
  sbatch::Submission job;
  Seconds lifetime{};
  std::optional<Money> ceiling;
  std::string intent;

  void tell(const std::vector<std::string>& notices) const {
    if (job.quiet) return;
    for (const std::string& notice : notices) say(notice);
  }
};

Order read_order(const sbatch::CommandLine& line) {
  Order order;
  for (const auto& [name, value] : line.own) order.options.given["--" + name] = {value};
  const Arguments& options = order.options;
  // An empty value is most often a shell variable that was not set.
  for (const char* name : {"--site", "--request-id"}) {
    const std::string value = options.get(name, "unset");
    if (value.empty() || value.size() > limits::label_bytes || printable(value) != value ||
        !is_utf8(value)) {
      throw Failure{Reason::invalid, fmt::format("{} cannot be {}", name, in_quotes(value)),
                    fmt::format("use 1 to {} printable characters", limits::label_bytes)};
    }
  }
  order.lifetime = value_of("--expires", parse_duration(options.get("--expires", default_expiry)));
  if (order.lifetime == Seconds{}) {
    throw Failure{Reason::invalid, "--expires leaves no time to start", "give more, such as 1h"};
  }
  if (options.has("--ceiling"))
    order.ceiling = value_of("--ceiling", parse_money(options.get("--ceiling")));
  order.job = must(sbatch::read_job(line, read_script(line), environment()));
  order.job.spec.project = options.get("--project");
  must(check_spec(order.job.spec));
  order.intent = sha256_hex(to_json(order.job.spec) + "\n" + options.get("--site"));
  return order;
}

Choice choose(const Order& order, ledger::Client& client, Patience& patience) {
  std::vector<ledger::Offer> offers;
  for_each_item(
      [&](const std::string& after) { return patience([&] { return client.offers(after); }); },
      [&](ledger::Offer& offer) { offers.push_back(std::move(offer)); });
  Choice choice = must(choose_site(order.job.spec, offers, order.options.get("--site")));
  order.tell(choice.quote.notices);
  Money& ceiling = choice.quote.ceiling;
  if (order.ceiling && *order.ceiling < ceiling) {
    throw Failure{Reason::not_offered,
                  fmt::format("one full run could cost {}, which is over the --ceiling of {}",
                              with_currency(ceiling, choice.currency), to_string(*order.ceiling)),
                  "raise it, or ask for less time or fewer resources"};
  }
  ceiling = order.ceiling.value_or(ceiling);
  return choice;
}

struct DryRun {
  Choice choice;
  std::vector<std::string> notices;
};
void describe(Json& json, DryRun& run) {
  json.field("site", run.choice.site);
  json.field("spec", run.choice.quote.spec);
  json.field("largest_allocation", run.choice.quote.largest);
  json.field("prices", run.choice.quote.prices);
  json.field("preemptible", run.choice.quote.preemptible);
  json.field("ceiling", run.choice.quote.ceiling);
  json.field("currency", run.choice.currency);
  json.field("notices", run.notices);
}

void print_quote(const Choice& choice) {
  const Quote& quote = choice.quote;
  const JobSpec& spec = quote.spec;
  Table facts;
  const auto add = [&](const char* label, const std::string& value) {
    if (!value.empty()) facts.add({label, value});
  };
  add("Name", spec.name);
  add("Project", spec.project);
  add("Site", choice.site);
  add("Partition", spec.partition + (quote.preemptible ? " (preemptible)" : ""));
  add("Resources", as_options(spec.resources, spec.array));
  for (const std::string& argument : spec.arguments) add("Argument", in_quotes(argument));
  for (const auto& variable : spec.environment) add("Variable", variable.first);
  add("Output", spec.output);
  add("Error", spec.error);
  if (spec.requeue) add("Requeue", "yes");
  if (const auto& signal = spec.signal) {
    add("Signal", fmt::format("{}{}@{}", signal->batch_only ? "B:" : "", signal->number,
                              signal->seconds_before));
  }
  add("Largest allocation",
      fmt::format("{} node(s), {} CPU(s), {} of memory, {} GPU(s){}", quote.largest.nodes,
                  quote.largest.cpus, size_of(quote.largest.memory_mib), gpu_count(quote.largest),
                  spec.array ? fmt::format(", for each of {} tasks", tasks_of(spec).size()) : ""));
  add("Prices an hour",
      fmt::format("CPU {}, GiB {}{}{}", short_price(quote.prices.cpu_hour),
                  short_price(quote.prices.memory_gib_hour),
                  quote.prices.gpu_hour.empty() ? "" : ", ", gpu_prices(quote.prices)));
  add("Highest cost", with_currency(quote.ceiling, choice.currency));
  print(facts.text() + "Nothing was posted.\n");
}

void dry_run(const Order& order) {
  auto client = connect(order.options, Caller::anyone);
  Patience patience = Patience::brief();
  DryRun run{choose(order, client, patience), order.job.notices};
  if (!order.options.has("--json")) {
    print_quote(run.choice);
    return;
  }
  for (const std::string& notice : run.choice.quote.notices) run.notices.push_back(notice);
  print_json(run);
}

std::optional<ledger::Job> earlier_job(const Order& order, ledger::Client& client,
                                       Patience& patience) {
  if (!order.options.has("--request-id")) return std::nullopt;
  const std::string id = order.options.get("--request-id");
  auto job = must(patience([&] { return client.job_by_request_id(id); }));
  if (!job) return job;
  if (job->intent != order.intent || order.ceiling.value_or(job->ceiling) != job->ceiling) {
    throw Failure{Reason::conflict,
                  fmt::format("the request id {} belongs to job {}, whose script or options differ",
                              in_quotes(id), job->id),
                  "use a new request id for a new job"};
  }
  order.tell(
      {fmt::format("job {} already has this request id, so nothing new was posted", job->id)});
  return job;
}

ledger::Job post(const Order& order, ledger::Client& client) {
  Patience patience = Patience::brief();
  const auto tenant = must(patience([&] { return client.whoami(); }));
  if (tenant.role != ledger::Role::tenant) {
    throw Failure{
        Reason::forbidden,
        fmt::format("only a tenant can submit, and this is the {}'s key", name_of(tenant.role)),
        "set SPILLWAY_KEY to a tenant's key"};
  }
  if (auto job = earlier_job(order, client, patience)) return std::move(*job);

  Choice choice = choose(order, client, patience);
  const auto info = must(patience([&] { return client.info(); }));
  const JobRequest request{.ledger = info.id,
                           .site = choice.site,
                           .tenant = tenant.name,
                           .request_id = order.options.get("--request-id", random_hex(16)),
                           .intent = order.intent,
                           .expires_at = info.now + order.lifetime,
                           .spec = std::move(choice.quote.spec),
                           .prices = choice.quote.prices,
                           .preemptible = choice.quote.preemptible,
                           .currency = choice.currency,
                           .ceiling = choice.quote.ceiling};
  const std::string signed_request = sign_request(request, caller_key(order.options));
  auto job = patience([&] { return client.post(signed_request); });
  if (!job && job.error().reason == Reason::unavailable) {
    job.error().fix =
        "the job may have been posted; to repeat the command safely, pass --request-id " +
        request.request_id;
  }
  return must(std::move(job));
}

void announce(const ledger::Job& job, bool json) try {
  print(json ? to_json(job, Layout::indented) + "\n" : printable(job.id) + "\n");
  flush();
} catch (Failure& failure) {
  failure.error.fix = fmt::format("job {} was posted all the same", job.id);
  throw;
}

int submit(const Arguments& arguments) {
  const auto line = read_command_line(arguments.unparsed);
  if (line.help || line.version) {
    print(line.help ? arguments.help : version_line);
    return 0;
  }
  const Order order = read_order(line);
  order.tell(order.job.notices);
  if (order.options.has("--dry-run") || order.job.test_only) {
    dry_run(order);
    return 0;
  }
  auto client = connect(order.options);
  const ledger::Job job = post(order, client);
  const bool json = order.options.has("--json");
  if (json && order.job.wait) {  // Standard output holds one document: the job as it ended.
    order.tell({fmt::format("waiting for job {}", job.id)});
  } else {
    announce(job, json);
  }
  return order.job.wait ? await_job(client, job.id, json) : 0;
}

}  // namespace

Group submit_group() {
  auto parameters = own_parameters();
  parameters.insert(parameters.begin(),
                    {flag, "--wait", "Wait for the job's end, and exit as `wait` does", "", 'W'});
  return {
      .commands = {
          {.name = "submit",
           .summary = "Post a batch script as a job, and print its id",
           .parameters = parameters,
           .example = "spillway submit --time=30 --mem=4G --project=climate job.sh input.dat",
           .run = submit,
           .details = "spillway submit [OPTIONS] [SBATCH OPTIONS] FILE [ARGS]\n\n"
                      "Both kinds of option may be mixed before FILE. They override SBATCH_* "
                      "variables,\nwhich override the script's #SBATCH lines. With no FILE, or "
                      "with -, the script is read\nfrom standard input; --wrap=COMMAND needs none.",
           .parses_itself = true}}};
}

}  // namespace spillway::cli
