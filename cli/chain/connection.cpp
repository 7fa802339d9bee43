#include "cli/chain/connection.hpp"

#include <fmt/format.h>

#include "adapters/loop/loop.hpp"
#include "cli/framework/connection.hpp"
#include "core/base/text.hpp"
#include "core/pricing/prices.hpp"

namespace spillway::cli {
namespace {

using enum Parameter::Kind;

const Clock& system_clock() {
  static const SystemClock clock;
  return clock;
}

std::string named(const Arguments& arguments, const char* what, const char* name,
                  const char* variable) {
  std::string value{trimmed(option_or_variable(arguments, name, variable).value)};
  if (!value.empty()) return value;
  throw Failure{Reason::invalid, fmt::format("no {} is named", what),
                fmt::format("set {}, or pass {}", variable, name)};
}

chain::Network network_of(const Arguments& arguments) {
  chain::Network network{
      .chain_id = named(arguments, "chain", "--chain-id", "SPILLWAY_CHAIN_ID"),
      .ca_file = option_or_variable(arguments, ca_setting.option, ca_setting.variable).value};
  const std::string urls = named(arguments, "node", "--rpc", "SPILLWAY_CHAIN_RPC");
  for (const std::string_view url : split_at(urls, ',')) network.rpc.emplace_back(trimmed(url));
  must(check_network(network));
  return network;
}

}  // namespace

Parameter chain_key_option() {
  return {option, "--key", "Your chain key, instead of $SPILLWAY_CHAIN_KEY", "FILE"};
}

std::vector<Parameter> with_chain(std::vector<Parameter> parameters) {
  parameters.insert(
      parameters.end(),
      {{option, "--chain-id", "The chain, instead of $SPILLWAY_CHAIN_ID", "ID"},
       {option, "--rpc", "Its nodes, with commas, instead of $SPILLWAY_CHAIN_RPC", "URLS"},
       {option, "--ca-file", "A private CA, instead of $SPILLWAY_CA_FILE", "FILE"},
       {option, "--denom", "The coin for fees and payments (uve)", "NAME"}});
  return parameters;
}

std::vector<Parameter> with_fees(std::vector<Parameter> parameters) {
  parameters.insert(parameters.end(),
                    {chain_key_option(),
                     {option, "--gas-price", "Coins for each unit of gas (0.025)", "PRICE"},
                     {option, "--max-gas", "Send nothing that needs more (10000000)", "N"}});
  return with_chain(std::move(parameters));
}

chain::Key chain_key(const Arguments& arguments) {
  return must(chain::Key::from_file(named(arguments, "key", "--key", "SPILLWAY_CHAIN_KEY")));
}

std::string denom_of(const Arguments& arguments) {
  return arguments.get("--denom", chain::Fees{}.denom);
}

void visit_chain(const Arguments& arguments, const std::function<void(const chain::View&)>& work) {
  chain::Nodes nodes{network_of(arguments), system_clock()};
  must(nodes.visit([&](const chain::View& view) {
    must(check_release(view.versions()));
    work(view);
  }));
}

chain::Customer customer_of(const Arguments& arguments) {
  chain::Fees fees{denom_of(arguments)};
  fees.max_gas = whole_number(arguments, "--max-gas", fees.max_gas, 1, limits::chain::gas);
  if (arguments.has("--gas-price"))
    fees.gas_price = must(parse_money(arguments.get("--gas-price")));
  if (fees.gas_price < Money{} || fees.gas_price > price_max)
    throw Failure{Reason::invalid, "the gas price is out of range", "give one such as 0.025"};
  return {network_of(arguments), chain_key(arguments), fees, system_clock()};
}

std::int64_t whole_number(const Arguments& arguments, const std::string& name,
                          std::int64_t otherwise, std::int64_t least, std::int64_t most) {
  if (!arguments.has(name)) return otherwise;
  const auto number = parse_integer(trimmed(arguments.get(name)));
  if (number >= least && number <= most) return *number;
  throw Failure{Reason::invalid,
                fmt::format("{} cannot be {}", name, in_quotes(arguments.get(name))),
                fmt::format("give a whole number from {} to {}", least, most)};
}

std::int64_t number_in(chain::Series series, const std::string& text) {
  const std::string given = lower_case(trimmed(text));
  const std::string id =
      id_of(series, parse_integer(given.substr(given.find('-') + 1)).value_or(0));
  if (const auto number = number_of(series, id);
      number && (given == lower_case(id) || !given.contains('-')))
    return *number;
  throw Failure{Reason::invalid, fmt::format("{} is not an id", in_quotes(text)),
                "write one such as " + id_of(series, 7)};
}

}  // namespace spillway::cli
