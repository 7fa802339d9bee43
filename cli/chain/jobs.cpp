// spillway chain offers, jobs and cancel
#include "cli/chain/jobs.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>

#include "chain/status_message.hpp"
#include "cli/chain/commands.hpp"
#include "cli/chain/connection.hpp"
#include "cli/framework/output.hpp"
#include "core/base/text.hpp"

namespace spillway::cli {
namespace {

using enum Parameter::Kind;
using chain::Series;

constexpr std::int64_t usual_depth = 2000;
constexpr std::size_t cell_bytes = 200;

struct JobLine {
  chain::JobHead head;
  Explanation why;
  std::optional<std::string> escrow;
  std::string paid;
  std::string held;
  std::string denom;
};
void describe(Json& json, JobLine& line) {
  json.field("id", line.head.job_id);
  json.field("state", line.head.state);
  json.field("reason", line.why.text);
  std::optional code = line.why ? std::optional{line.why.code} : std::nullopt;
  json.field("reason_code", code);
  // The chain stores no code as 0.
  std::optional exit_code = line.head.exit_code;
  if (exit_code == 0 && line.head.state != chain::State::completed) exit_code.reset();
  json.field("exit_code", exit_code);
  json.field("offer", line.head.offering_id);
  json.field("provider", line.head.provider_address);
  json.field("posted_at", line.head.created_at.second);
  json.field("escrow", line.escrow);
  json.field("paid", line.paid);
  json.field("held", line.held);
  json.field("denom", line.denom);
}

JobLine line_of(const chain::Purchase& purchase, const std::string& denom) {
  const chain::JobHead& head = purchase.posting.head;
  return {head,
          explanation_of(head),
          purchase.escrow ? std::optional{purchase.escrow->state} : std::nullopt,
          std::to_string(purchase.paid),
          std::to_string(purchase.held),
          denom};
}

void print_table(const std::vector<JobLine>& lines) {
  Table table{{"JOB", "OFFER", "STATE", "ESCROW", ">PAID", ">HELD", "REASON"}};
  for (const JobLine& line : lines) {
    table.add({line.head.job_id, line.head.offering_id, std::string{name_of(line.head.state)},
               line.escrow.value_or("none"), line.paid + line.denom, line.held + line.denom,
               shortened(line.why.text, limits::reason_bytes)});
  }
  print(table.text());
}

// The chain has no index, so each entry is one call. Going back from the newest finds the likely
// ones.
void search(const Arguments& arguments, Series series,
            const std::function<void(const chain::View&, std::int64_t)>& read) {
  const std::int64_t depth =
      whole_number(arguments, "--last", usual_depth, 1, limits::chain::number);
  std::int64_t next = 0;
  std::int64_t end = 0;
  visit_chain(arguments, [&](const chain::View& view) {
    if (end == 0) {
      end = view.next(series);
      next = std::max<std::int64_t>(1, end - depth);
    }
    for (; next < end; ++next) chain::unless_too_large([&] { read(view, next); });
  });
  if (end > depth + 1)
    say(fmt::format("looked at the chain's last {} of {}; --last goes further back", depth,
                    end - 1));
}

int list_offers(const Arguments& arguments) {
  std::vector<chain::Offer> offers;
  search(arguments, Series::offer, [&](const chain::View& view, std::int64_t number) {
    chain::Offer offer = usable_offer(view, number);
    const auto cluster = number_of(Series::cluster, offer.cluster_id);
    if (offer.active && cluster && view.cluster(*cluster).state == "active")
      offers.push_back(std::move(offer));
  });
  Table table{
      {"OFFER", "NAME", ">CPU HOUR", ">GIB HOUR", ">GPU HOUR", ">MAX TIME", "PROVIDER", "NODES"}};
  for (const chain::Offer& offer : offers) {
    const chain::Pricing& pricing = offer.pricing;
    std::vector<std::string> cells{
        offer.offering_id,           offer.name,
        pricing.cpu_core_hour_price, pricing.memory_gb_hour_price,
        pricing.gpu_hour_price,      format_duration(Seconds{offer.max_runtime_seconds}),
        offer.provider_address,      offer.description};
    for (std::string& cell : cells) cell = shortened(cell, cell_bytes);
    table.add(std::move(cells));
  }
  arguments.has("--json") ? print_json(offers) : print(table.text());
  return 0;
}

int list_jobs(const Arguments& arguments) {
  const std::string address = chain_key(arguments).address();
  if (arguments.has("JOB")) {
    print_purchase(
        must(customer_of(arguments).own_job(number_in(Series::job, arguments.get("JOB")))),
        arguments);
    return 0;
  }
  const std::string denom = denom_of(arguments);
  std::vector<JobLine> lines;
  search(arguments, Series::job, [&](const chain::View& view, std::int64_t number) {
    if (lower_case(view.job(number).head.customer_address) == address)
      lines.push_back(line_of(purchase_of(view, number, denom), denom));
  });
  arguments.has("--json") ? print_json(lines) : print_table(lines);
  return 0;
}

int cancel(const Arguments& arguments) {
  const std::int64_t number = number_in(Series::job, arguments.get("JOB"));
  chain::Customer customer = customer_of(arguments);
  must(customer.cancel(number, arguments.has("--withdraw")));
  const chain::Purchase purchase = must(customer.own_job(number));
  print_purchase(purchase, arguments);
  if (purchase.held > 0)
    say("the site settles what the job used and gives the rest back; if it does not, add "
        "--withdraw");
  return 0;
}

}  // namespace

void print_purchase(const chain::Purchase& purchase, const Arguments& arguments) {
  const JobLine line = line_of(purchase, denom_of(arguments));
  arguments.has("--json") ? print_json(line) : print_table({line});
}

Group chain_group() {
  const Parameter depth{option, "--last", "Look among this many of the chain's newest (2000)", "N"};
  Group group{"chain", "Buy on the VirtEngine chain", chain_submit_commands()};
  group.commands.insert(
      group.commands.end(),
      {{.name = "offers",
        .summary = "List what sites sell",
        .parameters = with_chain({depth, json_flag()}),
        .example = "spillway chain offers",
        .run = list_offers},
       {.name = "jobs",
        .summary = "List your jobs, with what each has paid and still holds",
        .parameters = with_chain(
            {{optional_word, "JOB", "Only this one"}, depth, json_flag(), chain_key_option()}),
        .example = "spillway chain jobs",
        .run = list_jobs},
       {.name = "cancel",
        .summary = "End a job",
        .parameters = with_fees(
            {{word, "JOB", "Its id"},
             {flag, "--withdraw", "Take the escrow back now, from a site that does not answer"},
             json_flag()}),
        .example = "spillway chain cancel JOB-7",
        .run = cancel}});
  std::ranges::move(chain_key_commands(), std::back_inserter(group.commands));
  return group;
}

}  // namespace spillway::cli
