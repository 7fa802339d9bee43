#include "daemon/process/markets.hpp"

#include <algorithm>

#include <fmt/core.h>
#include <sys/stat.h>
#include <sys/utsname.h>
#include "adapters/files/files.hpp"
#include "adapters/http/client.hpp"
#include "chain/provider/market.hpp"
#include "daemon/admin/command.hpp"
#include "ledger/client/market.hpp"

namespace spillway {
namespace {

// Where there is a pool, an unknown address is a tenant of that name.
std::optional<std::string> tenant_at(const Config& config, const std::string& address) {
  for (const auto& [name, tenant] : config.tenants) {
    if (std::ranges::count(tenant.addresses, address) > 0) return name;
  }
  return config.pool.users.empty() ? std::nullopt : std::optional{address};
}

}  // namespace

// The state folder is locked, so on one boot of one machine it has at most one daemon. A restart
// therefore keeps the name, and need not wait for the ledger to miss the daemon before.
ledger::Endpoint ledger_endpoint(const Config& config) {
  struct stat folder{};
  stat(config.site.state_dir.c_str(), &folder);
  utsname machine{};
  uname(&machine);
  const std::string boot = read_file("/proc/sys/kernel/random/boot_id", limits::kib).value_or("");
  const std::string place = sha256_hex(fmt::format("{} {} {}", boot, folder.st_dev, folder.st_ino));
  return {config.ledger.url, config.ledger.ca_file,
          fmt::format("{:.40}/{:.12}", &machine.nodename[0], place)};
}

Result<Markets> open_markets(Loop& loop, const Started& started,
                             const std::function<std::shared_ptr<const Site>()>& in_force) {
  const Config& config = started.site.config;
  Markets markets;
  if (!config.ledger.url.empty()) {
    for (const std::string& url : ledger::urls_in(config.ledger.url)) {
      if (auto usable = http::check_url(url); !usable)
        return fail(Reason::invalid, "[ledger] url: " + usable.error().cause, usable.error().fix);
    }
    markets[ledger_market] = ledger::make_market(loop, ledger_endpoint(config), started.site.key);
  }
  if (!config.chain) return markets;
  const Config::Chain& table = *config.chain;
  auto market =
      chain::make_market(loop,
                         {.network = {table.id, table.rpc, table.ca_file},
                          .key = *started.chain_key,
                          .fees = {table.denom, table.gas_price, table.max_gas},
                          .site = config.site.name,
                          .region = table.region,
                          .currency = table.currency,
                          .rate = table.rate,
                          .escrow_wait = table.escrow_wait,
                          .copy_folder = config.site.workspace_dir + "/" + record_copy_name,
                          .tenant_of =
                              [in_force](const std::string& address) {
                                return tenant_at(in_force()->config, address);
                              }},
                         config.site.state_dir + "/chain.db");
  if (!market)
    return fail(market.error().reason, "[chain]: " + market.error().cause, market.error().fix);
  markets[chain_market] = std::move(*market);
  return markets;
}

}  // namespace spillway
