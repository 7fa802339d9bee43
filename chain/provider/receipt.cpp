#include "chain/provider/receipt.hpp"

#include "chain/status_message.hpp"

namespace spillway::chain {

static void describe(Json& json, Receipt& receipt) {
  json.version(1);
  json.field("request", receipt.request);
  json.field("resources", receipt.resources);
  json.sparse("class", receipt.priority_class);
  json.field("prices", receipt.prices);
  json.sparse("preemptible", receipt.preemptible);
  json.field("ceiling", receipt.ceiling);
  json.field("expires_at", receipt.expires_at);
  json.field("rate", receipt.rate);
}

std::string write_receipt(const JobRequest& request, const Digest& digest, Money rate) {
  return std::string{receipt_prefix} +
         to_json(Receipt{digest, request.spec.resources, request.spec.priority_class,
                         request.prices, request.preemptible, request.ceiling, request.expires_at,
                         rate});
}

std::optional<Receipt> read_receipt(std::string_view message) {
  if (!message.starts_with(receipt_prefix)) return std::nullopt;
  auto receipt = from_json<Receipt>(message.substr(receipt_prefix.size()), UnknownFields::refuse);
  if (!receipt || receipt->rate <= Money{}) return std::nullopt;
  return std::move(*receipt);
}

}  // namespace spillway::chain
