#include "chain/provider/intake.hpp"

#include <fmt/format.h>

#include "core/base/text.hpp"
#include "core/request/quote.hpp"

namespace spillway::chain {
namespace {

constexpr std::int64_t mib_per_gib = 1024;

Result<void> check_supported(const Job& job, const JobOnChain& seen, const Offering& offering) {
  if (job.queue_name != seen.partition) {
    return fail(Reason::not_offered,
                fmt::format("{} has no queue {}", job.offering_id, in_quotes(job.queue_name)),
                fmt::format("it sells '{}'", seen.partition));
  }
  if (job.workload_spec.is_preconfigured || !job.workload_spec.preconfigured_workload_id.empty())
    return fail(Reason::not_offered, "the site has no preconfigured workloads", "name an image");
  if (!job.data_references.empty() || !job.encrypted_inputs_pointer.empty() ||
      !job.encrypted_outputs_pointer.empty()) {
    return fail(Reason::not_offered, "the site follows no data references or encrypted pointers",
                "have the job's command fetch its input and send its output");
  }
  const JobResources& asked = job.resources;
  if (std::min({asked.cpu_cores_per_node, asked.memory_gb_per_node, asked.gpus_per_node,
                asked.storage_gb}) < 0 ||
      asked.memory_gb_per_node > limits::memory_mib / mib_per_gib)
    return fail(Reason::invalid, "the job asks for a negative or impossible amount of a resource");
  if (const std::int64_t most = offering.storage.scratch_bytes >> 30; asked.storage_gb > most)
    return fail(Reason::not_offered,
                fmt::format("the job asks for {} GiB of storage", asked.storage_gb),
                fmt::format("the site gives {}", most));
  if (job.max_runtime_seconds < 1 || job.max_runtime_seconds > limits::minutes * 60)
    return fail(Reason::invalid,
                fmt::format("a runtime of {} seconds is out of range", job.max_runtime_seconds));
  return {};
}

// The command is one word of the program's arguments. No shell reads it.
JobSpec spec_of(const Job& job, std::string image) {
  const Workload& workload = job.workload_spec;
  JobSpec spec{.name = job.job_id,
               .partition = job.queue_name,
               .arguments = workload.arguments,
               .environment = workload.environment};
  spec.container = {std::move(image), workload.command.empty() ? Runs::entrypoint : Runs::command,
                    workload.working_directory};
  if (!workload.command.empty()) spec.arguments.insert(spec.arguments.begin(), workload.command);
  const JobResources& asked = job.resources;
  Resources& resources = spec.resources;
  resources.nodes = asked.nodes;
  resources.tasks_per_node = 1;
  resources.minutes = (job.max_runtime_seconds + 59) / 60;
  if (asked.cpu_cores_per_node > 0) resources.cpus_per_task = asked.cpu_cores_per_node;
  if (asked.memory_gb_per_node > 0)
    resources.memory = {asked.memory_gb_per_node * mib_per_gib, Per::node};
  if (asked.gpus_per_node > 0) resources.gpus = {asked.gpu_type, asked.gpus_per_node, Per::node};
  return spec;
}

JobRequest request_for(const Job& job, std::string tenant, Quote quoted,
                       const ProviderSettings& settings) {
  return {.ledger = settings.market_id(),
          .site = settings.site,
          .tenant = std::move(tenant),
          .request_id = job.job_id,
          .spec = std::move(quoted.spec),
          .prices = quoted.prices,
          .preemptible = quoted.preemptible,
          .currency = settings.currency,
          .ceiling = quoted.ceiling};
}

}  // namespace

Result<JobRequest> request_of(const JobOnChain& seen, const Offering& offering,
                              const ProviderSettings& settings, Money rate) {
  const std::string& customer = seen.posting.head.customer_address;
  const auto tenant = settings.tenant_of(lower_case(customer));
  if (!tenant) {
    return fail(Reason::forbidden,
                fmt::format("site '{}' does not serve {}", settings.site, in_quotes(customer)),
                "ask its operator to add your address");
  }
  if (!seen.posting.job) return fail(seen.posting.job.error());
  const Job& job = *seen.posting.job;
  if (auto supported = check_supported(job, seen, offering); !supported)
    return fail(supported.error());
  auto image = full_image_name(job.workload_spec.container_image);
  if (!image) return fail(image.error());
  // Else an alias could stand in for a partition that is no longer sold.
  if (!find_partition(offering, job.queue_name))
    return fail(Reason::not_offered, fmt::format("the site no longer sells '{}'", seen.partition));
  auto quoted = quote(spec_of(job, std::move(*image)), terms_of(offering));
  if (!quoted) return fail(quoted.error());

  const std::string& denom = settings.fees.denom;
  const std::int64_t cost = in_coins(quoted->ceiling, rate);
  if (const auto most = amount_of(job.agreed_price, denom);
      !job.agreed_price.empty() && most < cost) {
    return fail(Reason::insufficient_credit,
                fmt::format("a full run could cost {}{}, which the job's max_price does not allow",
                            cost, denom),
                "raise it, or ask for less; only what the job uses is charged");
  }
  return request_for(job, *tenant, std::move(*quoted), settings);
}

std::optional<JobRequest> request_under(const Receipt& receipt, const JobOnChain& seen,
                                        const ProviderSettings& settings) {
  const auto tenant = settings.tenant_of(lower_case(seen.posting.head.customer_address));
  if (!tenant || !seen.posting.job) return std::nullopt;
  const Job& job = *seen.posting.job;
  Quote quoted{
      .spec = spec_of(job, full_image_name(job.workload_spec.container_image).value_or("")),
      .prices = receipt.prices,
      .preemptible = receipt.preemptible,
      .ceiling = receipt.ceiling};
  quoted.spec.resources = receipt.resources;
  quoted.spec.priority_class = receipt.priority_class;
  JobRequest request = request_for(job, *tenant, std::move(quoted), settings);
  request.expires_at = receipt.expires_at;
  return request;
}

Explanation explain_refusal(const Error& error) {
  const auto as = [&](ReasonCode code) { return Explanation{code, to_string(error)}; };
  if (error.reason == Reason::forbidden) return as(ReasonCode::tenant_not_served);
  if (error.reason == Reason::not_offered) return as(ReasonCode::not_offered);
  if (error.reason == Reason::insufficient_credit) return as(ReasonCode::bad_escrow);
  return as(ReasonCode::invalid_request);
}

bool awaits_escrow(const JobOnChain& seen) {
  return !seen.escrow || seen.escrow->state == "pending";
}

Result<Timestamp> check_escrow(const JobOnChain& seen, const JobRequest& request,
                               const std::string& denom, Money rate) {
  const auto refuse = [](std::string cause,
                         std::string fix = "submit again with 'spillway chain submit'") {
    return fail(Reason::insufficient_credit, std::move(cause), std::move(fix));
  };
  const JobHead& head = seen.posting.head;
  if (awaits_escrow(seen)) return refuse("the job got no active escrow in time");
  const Escrow& escrow = *seen.escrow;
  if (escrow.state != "active")
    return refuse("the job's escrow is " + printable(shortened(escrow.state, limits::label_bytes)));
  if (escrow.depositor != lower_case(head.customer_address))
    return refuse("the job's escrow is not its customer's");
  if (escrow.recipient != head.provider_address)
    return refuse("the job's escrow pays another recipient");
  const auto balance = amount_of(escrow.balance, denom);
  if (!balance || amount_of(escrow.amount, denom) != balance)
    return refuse(fmt::format("the job's escrow is partly spent, or holds over {}{}",
                              limits::chain::coins, denom));
  if (const std::int64_t cost = in_coins(request.ceiling, rate); *balance < cost)
    return refuse(fmt::format("the job's escrow holds {0}{2}, but a full run could cost {1}{2}",
                              *balance, cost, denom));
  const Timestamp latest = escrow.expires_at.second - limits::chain::escrow_margin -
                           std::chrono::minutes{*request.spec.resources.minutes};
  if (latest <= seen.now) {
    return refuse("the job's escrow expires too soon, at " + to_rfc3339(escrow.expires_at.second),
                  fmt::format("let it last for the wait, the runtime and {} seconds more",
                              limits::chain::escrow_margin.count()));
  }
  return std::min(latest, head.created_at.second + limits::request_lifetime);
}

}  // namespace spillway::chain
