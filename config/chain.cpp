#include "config/chain.hpp"

#include <algorithm>

#include "chain/address.hpp"
#include "chain/input_limits.hpp"

namespace spillway::settings {
namespace {

constexpr std::int64_t gas_min = 100'000;

Reader code(std::string& into, std::string_view example) {
  return [&into, example](const Value& value) {
    into = value.text(example);
    const auto plain = [](unsigned char each) {
      return std::isalnum(each) || std::string_view{"-_./"}.contains(static_cast<char>(each));
    };
    if (into.size() > limits::chain::id_bytes || !std::ranges::all_of(into, plain))
      value.refuse("is not a plain name", fmt::format("write one such as \"{}\"", example));
  };
}

Reader nodes(std::vector<std::string>& into) {
  return [&into](const Value& value) {
    into = list_of(value, limits::chain::nodes, "https://rpc.example.org");
    const auto is_url = [](const std::string& url) {
      return url.starts_with("https://") || url.starts_with("http://");
    };
    if (into.empty() || !std::ranges::all_of(into, is_url))
      value.refuse("must list nodes' URLs", "start each with https://");
  };
}

void check_chain(const Config& config, const Value& chain) {
  if (!config.containers)
    chain.refuse("needs containers, since each of its jobs is an image",
                 "add the table [containers]");
  if (config.ledger.url.empty()) return;
  for (const char* key : {"currency", "rate"}) {
    if (chain.table().contains(key)) continue;
    chain.refuse(fmt::format("lacks the key '{}', which a site that also has a ledger needs", key),
                 "set currency to the ledger's, and rate to the tokens that one unit of it costs");
  }
}

}  // namespace

Reader chain_table(std::optional<Config::Chain>& into) {
  return [&into](const Value& value) {
    Config::Chain& chain = into.emplace();
    read_keys(value, {{"id", required, code(chain.id, "virtengine-1")},
                      {"rpc", required, nodes(chain.rpc)},
                      {"key", required, path(chain.key)},
                      {"ca_file", optional, path(chain.ca_file)},
                      {"region", optional, code(chain.region, "eu-west")},
                      {"denom", optional, code(chain.denom, "uve")},
                      {"currency", optional, code(chain.currency, "USD")},
                      {"rate", optional, price(chain.rate)},
                      {"gas_price", optional, price(chain.gas_price)},
                      {"max_gas", optional, count(chain.max_gas, gas_min, limits::chain::gas)},
                      {"escrow_wait", optional, duration(chain.escrow_wait)}});
    if (chain.rate == Money{})
      value.at("rate").refuse("is zero", "to sell for nothing, set the partitions' prices to zero");
  };
}

Reader chain_addresses(std::vector<std::string>& into) {
  return [&into](const Value& value) {
    for (const std::string& text : list_of(value, limits::chain::addresses, "ve1..."))
      into.push_back(value.take(chain::parse_address(trimmed(text))));
  };
}

void check_markets(const Config& config, const Value& root) {
  if (config.ledger.url.empty() && !config.chain)
    root.refuse("has no [ledger]", "add it, or [chain]");
  if (config.chain) check_chain(config, root.at("chain"));
  std::map<std::string, std::string> owners;
  for (const auto& [name, tenant] : config.tenants) {
    const Value table = root.at("tenants").at(name);
    if (tenant.key.empty() && tenant.addresses.empty())
      table.refuse("lacks the key 'key'", "add it, or addresses for one that buys on the chain");
    for (const std::string& address : tenant.addresses) {
      const std::string& owner = owners.try_emplace(address, name).first->second;
      if (owner != name)
        table.at("addresses")
            .refuse(fmt::format("holds {}, which is also {}'s", address, owner),
                    "give it to one tenant");
    }
  }
}

}  // namespace spillway::settings
