// spillway submit
#include <fmt/core.h>

#include "cli/groups.hpp"
#include "cli/job.hpp"
#include "cli/order.hpp"
#include "core/text.hpp"

namespace spillway::cli {
namespace {

using enum Parameter::Kind;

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

// Nobody should wait for an upload only to hear that the job is too dear.
void send_files(const Order& order, const Choice& choice, ledger::Client& client,
                Patience& patience) {
  const Money available = must(patience([&] { return client.balance(); })).available;
  if (available < choice.quote.ceiling) {
    throw Failure{
        Reason::insufficient_credit,
        fmt::format("the job may cost up to {}, but the available credit is {}",
                    with_currency(choice.quote.ceiling, choice.currency), to_string(available)),
        "ask for less, or have the ledger's admin add credit"};
  }
  Remote remote{client, caller_key(order.options), choice.site};
  order.tell({order.upload->send(remote, Upload::Into::job)});
}

ledger::Job post(Order& order, ledger::Client& client) {
  Patience patience = Patience::brief();
  const auto tenant = must(patience([&] { return client.whoami(); }));
  if (tenant.role != ledger::Role::tenant) {
    throw Failure{
        Reason::forbidden,
        fmt::format("only a tenant can submit, and this is the {}'s key", name_of(tenant.role)),
        "set SPILLWAY_KEY to a tenant's key"};
  }
  if (auto job = earlier_job(order, client, patience)) return std::move(*job);

  resolve_dependencies(order, client);
  Choice choice = choose(order, client);
  if (order.upload) send_files(order, choice, client, patience);
  const auto info = must(patience([&] { return client.info(); }));
  JobRequest request{.ledger = info.id,
                     .site = choice.site,
                     .tenant = tenant.name,
                     .request_id = order.options.get("--request-id", random_hex(16)),
                     .intent = order.intent,
                     .expires_at = expiry_of(order, info.now),
                     .spec = std::move(choice.quote.spec),
                     .prices = choice.quote.prices,
                     .preemptible = choice.quote.preemptible,
                     .currency = choice.currency,
                     .ceiling = choice.quote.ceiling};
  must(seal_secrets(request, order.secrets, choice.key));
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
  Order order = read_order(line);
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
  return order.job.wait ? await_job(client, {job.id}, json) : 0;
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
           .example = "spillway submit --time=30 --mem=4G --send input.dat job.sh input.dat",
           .run = submit,
           .details = "spillway submit [OPTIONS] [SBATCH OPTIONS] FILE [ARGS]\n\n"
                      "Both kinds of option may be mixed before FILE. They override SBATCH_* "
                      "variables,\nwhich override the script's #SBATCH lines. With no FILE, or "
                      "with -, the script is read\nfrom standard input; --wrap=COMMAND needs none.",
           .parses_itself = true}}};
}

}  // namespace spillway::cli
