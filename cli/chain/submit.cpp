// spillway chain submit and fund
#include <fmt/format.h>

#include <algorithm>
#include <thread>

#include "chain/status_message.hpp"
#include "cli/chain/commands.hpp"
#include "cli/chain/connection.hpp"
#include "cli/chain/jobs.hpp"
#include "cli/framework/connection.hpp"
#include "cli/framework/output.hpp"
#include "cli/framework/retry.hpp"
#include "core/base/text.hpp"
#include "core/job/containers.hpp"

namespace spillway::cli {
namespace {

using enum Parameter::Kind;
using chain::Series;

constexpr std::int64_t memory_gib_max = limits::memory_mib / 1024;
constexpr std::int64_t exit_code_max = 255;

Seconds start_within(const Arguments& arguments) {
  return must(parse_duration(arguments.get("--start-within", "7d")));
}

chain::Workload workload_of(const Arguments& arguments) {
  chain::Workload workload{.container_image = must(full_image_name(arguments.get("--image"))),
                           .arguments = arguments.unparsed,
                           .working_directory = arguments.get("--workdir")};
  if (!std::ranges::all_of(workload.arguments, is_utf8) || !is_utf8(workload.working_directory))
    throw Failure{Reason::invalid, "the command is not UTF-8 text", "the chain takes no other"};
  if (workload.arguments.empty() || arguments.has("--entrypoint")) return workload;
  workload.command = workload.arguments.front();
  workload.arguments.erase(workload.arguments.begin());
  if (workload.command.empty())
    throw Failure{Reason::invalid, "the command is empty", "name a program after --"};
  return workload;
}

chain::Job job_of(const Arguments& arguments) {
  const std::string denom = denom_of(arguments);
  std::string price{trimmed(arguments.get("--max-price"))};
  if (price.ends_with(denom)) price.resize(price.size() - denom.size());
  const auto coins = parse_integer(trimmed(price));
  if (coins < 1 || coins > limits::chain::coins) {
    throw Failure{
        Reason::invalid,
        fmt::format("{} is not a price in {}", in_quotes(arguments.get("--max-price")), denom),
        fmt::format("give whole coins, such as 250000{}", denom)};
  }
  chain::Job job;
  job.agreed_price = {{denom, std::to_string(*coins)}};
  job.workload_spec = workload_of(arguments);
  job.max_runtime_seconds =
      std::max(must(parse_duration(arguments.get("--time"))), limits::chain::runtime_min).count();
  job.resources = {
      .nodes = whole_number(arguments, "--nodes", 1, 1, limits::nodes),
      .cpu_cores_per_node = whole_number(arguments, "--cpus", 1, 1, limits::per_node),
      .memory_gb_per_node = whole_number(arguments, "--memory-gib", 0, 1, memory_gib_max),
      .gpus_per_node = whole_number(arguments, "--gpus", arguments.has("--gpu-type") ? 1 : 0, 0,
                                    limits::per_node),
      .gpu_type = arguments.get("--gpu-type")};
  // The chain stores each of three characters as six, and adds fields of its own.
  const std::string text = to_json(job);
  const auto escaped =
      std::ranges::count_if(text, [](char each) { return std::string_view{"<>&"}.contains(each); });
  if (text.size() + 5 * static_cast<std::size_t>(escaped) + 4 * limits::kib >
      limits::chain::job_bytes)
    throw Failure{
        Reason::too_large,
        fmt::format("the job is too large: sites read {} bytes", limits::chain::job_bytes),
        "put the script into the image"};
  return job;
}

void choose_queue(chain::Job& job, const Arguments& arguments) {
  const std::int64_t number = number_in(Series::offer, arguments.get("--offer"));
  std::optional<chain::Offer> offer;
  visit_chain(arguments, [&](const chain::View& view) {
    if (number < view.next(Series::offer)) offer = usable_offer(view, number);
  });
  job.offering_id = id_of(Series::offer, number);
  if (!offer || !offer->active || offer->queue_options.empty())
    throw Failure{Reason::not_offered, job.offering_id + " is not on offer",
                  "see 'spillway chain offers'"};
  if (job.max_runtime_seconds > offer->max_runtime_seconds) {
    throw Failure{Reason::not_offered,
                  fmt::format("{} allows a --time of {} seconds at most", job.offering_id,
                              offer->max_runtime_seconds),
                  "ask for less"};
  }
  job.queue_name = arguments.get("--queue", offer->queue_options.front().partition_name);
}

int await_end(chain::Customer& customer, std::int64_t number, const Arguments& arguments) {
  for (Retry retry = Retry::lasting();; std::this_thread::sleep_for(limits::chain::poll_interval)) {
    const chain::Purchase purchase = must(retry([&] { return customer.own_job(number); }));
    const chain::JobHead& head = purchase.posting.head;
    if (!is_final(head.state)) continue;
    if (arguments.has("--json")) print_purchase(purchase, arguments);
    if (head.state == chain::State::completed) return 0;
    say(fmt::format("{} is {}: {}", head.job_id, name_of(head.state), explanation_of(head).text));
    return head.exit_code > 0 && head.exit_code <= exit_code_max ? static_cast<int>(head.exit_code)
                                                                 : 1;
  }
}

int submit(const Arguments& arguments) {
  chain::Job job = job_of(arguments);
  const Seconds wait_max = start_within(arguments);
  chain::Customer customer = customer_of(arguments);
  choose_queue(job, arguments);
  const std::int64_t number = must(customer.post(job));
  const std::string id = id_of(Series::job, number);
  if (!arguments.has("--json")) print(id + "\n");
  flush();
  if (auto funded = customer.fund(number, wait_max); !funded) {
    if (funded.error().reason == Reason::conflict) throw Failure{funded.error()};
    throw Failure{funded.error().reason,
                  fmt::format("{} is posted but not funded: {}", id, to_string(funded.error())),
                  fmt::format("run 'spillway chain fund {0}' or 'spillway chain cancel {0}'", id)};
  }
  if (arguments.has("--wait")) return await_end(customer, number, arguments);
  if (arguments.has("--json")) print_purchase(must(customer.own_job(number)), arguments);
  return 0;
}

int fund(const Arguments& arguments) {
  const std::int64_t number = number_in(Series::job, arguments.get("JOB"));
  chain::Customer customer = customer_of(arguments);
  visit_chain(arguments, [](const chain::View&) {});
  must(customer.fund(number, start_within(arguments)));
  print_purchase(must(customer.own_job(number)), arguments);
  return 0;
}

}  // namespace

std::vector<Command> chain_submit_commands() {
  const Parameter start_option{option, "--start-within", "How long the job may wait to start (7d)",
                               "DURATION"};
  return {{.name = "submit",
           .summary = "Post a job, lock its price in escrow, and print its id",
           .parameters = with_fees(
               {{required_option, "--offer", "As 'spillway chain offers' lists it", "ID"},
                {required_option, "--image", "The container image to run in", "IMAGE"},
                {required_option, "--time", "The longest that it may run, such as 30m", "DURATION"},
                {required_option, "--max-price", "To lock; what the job does not use comes back",
                 "COINS"},
                {option, "--queue", "By default, the offer's first", "NAME"},
                {option, "--nodes", "The command starts once, on the first (1)", "N"},
                {option, "--cpus", "For each node (1)", "N"},
                {option, "--memory-gib", "For each node; by default, the site's default", "N"},
                {option, "--gpus", "For each node", "N"},
                {option, "--gpu-type", "By default, any", "TYPE"},
                {option, "--workdir", "The working folder inside the image", "PATH"},
                {flag, "--entrypoint", "What follows -- is for the image's own entrypoint"},
                start_option,
                {flag, "--wait", "Stay until it ends, and exit with its code"},
                json_flag()}),
           .example = "spillway chain submit --offer OFF-1 --image busybox --time 10m --max-price "
                      "50000uve -- echo hello",
           .run = submit,
           .details = "The program and its arguments follow --, and no shell reads them. All of a "
                      "job is public on the chain.",
           .takes_program = true},
          {.name = "fund",
           .summary = "Fund a job whose 'submit' was cut off",
           .parameters = with_fees({{word, "JOB", "Its id"}, start_option, json_flag()}),
           .example = "spillway chain fund JOB-7",
           .run = fund}};
}

}  // namespace spillway::cli
