#include "config/config.hpp"

#include <sstream>

#include "adapters/files/files.hpp"
#include "config/chain.hpp"
#include "config/containers.hpp"
#include "config/policy.hpp"

namespace spillway {
namespace {

using namespace settings;

Reader url(std::string& into) {
  return [&into](const Value& value) {
    into = value.text("https://ledger.example.org");
    if (into.starts_with("https://") || into.starts_with("http://")) return;
    value.refuse("is not a URL: " + in_quotes(into), "start it with https://");
  };
}

Reader time_zone(std::string& into) {
  return [&into](const Value& value) {
    into = value.text("Europe/Oslo");
    value.take(check_time_zone(into));
  };
}

Reader moment(Timestamp& into) {
  return [&into](const Value& value) {
    std::string given;
    if (const auto* native = value.node->as_date_time())
      given = (std::ostringstream{} << *native).str();
    into = value.take(parse_rfc3339(given.empty() ? value.text("2027-03-01T06:00:00Z") : given));
  };
}

Reader maintenance(std::vector<Maintenance>& into) {
  return [&into](const Value& value) {
    // The rest of the offering's room is for those that are over.
    constexpr std::size_t most = limits::maintenance_windows / 2;
    if (!value.node->is_array() || value.node->as_array()->size() > most) {
      value.refuse(fmt::format("must be a list of at most {} windows", most),
                   "start each with [[maintenance]]");
    }
    for (const toml::node& node : *value.node->as_array()) {
      const Value each{&node, value.name, value.file};
      Maintenance& window = into.emplace_back();
      read_keys(each, {{"start", required, moment(window.start)},
                       {"end", required, moment(window.end)},
                       {"reason", optional, prose(window.reason, limits::label_bytes)}});
      if (window.end <= window.start)
        each.at("end").refuse("is not after the start", "make it later");
    }
  };
}

Reader command(std::vector<std::string>& into) {
  return [&into](const Value& value) {
    constexpr std::size_t words_max = 64;
    into = list_of(value, words_max, "/usr/local/bin/gpu-use");
    if (into.empty() || !into.front().starts_with('/')) {
      value.refuse("does not start with a program's whole path",
                   R"(write ["/usr/local/bin/gpu-use"])");
    }
  };
}

Reader idle(Config::Idle& into) {
  return [&into](const Value& value) {
    read_keys(value, {{"after", optional, duration(into.after, Seconds{5})},
                      {"grace", optional, duration(into.grace)},
                      {"cpu_percent", optional, count(into.cpu_percent, 1, 100)},
                      {"gpu_percent", optional, count(into.gpu_percent, 1, 100)},
                      {"gpu_command", optional, command(into.gpu_command)}});
  };
}

Reader metrics(Config::Metrics& into) {
  return [&into](const Value& value) {
    read_keys(value, {{"listen", optional, text(into.listen, "127.0.0.1:9742")}});
  };
}

Reader workflows(Config::Workflows& into) {
  return [&into](const Value& value) {
    read_keys(value,
              {{"program", optional, path(into.program)},
               {"ledger_url", optional, text(into.ledger_url, "https://ledger.example.org")}});
  };
}

Reader storage(Config::Storage& into) {
  return [&into](const Value& value) {
    read_keys(value, {{"home_dir", optional, path(into.home_dir)},
                      {"home_quota", optional, size(into.home_quota)},
                      {"scratch_quota", optional, size(into.scratch_quota)},
                      {"retention", optional, duration(into.retention)},
                      {"journal_retention", optional, duration(into.journal_retention)},
                      {"check_interval", optional, duration(into.check_interval)}});
  };
}

Reader site(Config::Site& into) {
  return [&into](const Value& value) {
    constexpr auto levels = words("debug", "info", "warn", "error", "off");
    read_keys(value,
              {{"name", required, party_name(into.name)},
               {"key", required, path(into.key)},
               {"state_dir", required, path(into.state_dir)},
               {"workspace_dir", required, path(into.workspace_dir)},
               {"user", optional, unix_user(into.user)},
               {"log_level", optional, choice(into.log_level, levels)},
               {"description", optional, prose(into.description, limits::description_bytes)},
               {"setup_script", optional, path(into.setup_script)},
               {"log_format", optional, choice(into.log_format, words("text", "json"))},
               {"time_zone", optional, time_zone(into.time_zone)},
               {"local_jobs", optional, choice(into.local_jobs)},
               {"grace", optional, duration(into.grace)},
               {"interactive", optional, flag(into.interactive)},
               {"min_tenant_uid", optional, count(into.min_tenant_uid, 1, std::int64_t{1} << 31)}});
  };
}

Reader ledger(Config::Ledger& into) {
  return [&into](const Value& value) {
    read_keys(value, {{"url", required, url(into.url)}, {"ca_file", optional, path(into.ca_file)}});
  };
}

Reader slurm(Config::Slurm& into) {
  return [&into](const Value& value) {
    read_keys(value, {{"auth", optional, choice(into.auth)},
                      {"token_file", optional, path(into.token_file)},
                      {"tenant_tokens", optional, path(into.tenant_tokens)},
                      {"conf", optional, path(into.conf)},
                      {"conf_server", optional, text(into.conf_server, "slurmctld:6817")}});
    if (into.auth == SlurmAuth::jwt && into.token_file.empty()) {
      value.at("auth").refuse("is \"jwt\", which needs a token",
                              "add token_file, the path of a file that holds it");
    }
  };
}

Reader metering(Config::Metering& into) {
  return [&into](const Value& value) {
    read_keys(value, {{"interval", optional, duration(into.interval)},
                      {"lost_after", optional, duration(into.lost_after)},
                      {"accounting_wait", optional, duration(into.accounting_wait)}});
  };
}

}  // namespace

LocalJobsPolicy Config::policy_of(const std::string& partition) const {
  const auto own = partitions.find(partition);
  return own == partitions.end() ? site.local_jobs
                                 : own->second.local_jobs.value_or(site.local_jobs);
}

Seconds Config::grace_of(const std::string& partition) const {
  const auto own = partitions.find(partition);
  return own == partitions.end() ? site.grace : own->second.grace.value_or(site.grace);
}

Result<Config> parse_config(std::string_view text, const std::string& path) {
  Config config;
  const auto read = read_document(text, path, [&](const Value& whole) {
    read_keys(whole, Keys{{"site", required, site(config.site)},
                          {"ledger", optional, ledger(config.ledger)},
                          {"chain", optional, chain_table(config.chain)},
                          {"slurm", optional, slurm(config.slurm)},
                          {"metering", optional, metering(config.metering)},
                          {"storage", optional, storage(config.storage)},
                          {"containers", optional, containers(config.containers)},
                          {"idle", optional, idle(config.idle)},
                          {"metrics", optional, metrics(config.metrics)},
                          {"workflows", optional, workflows(config.workflows)},
                          {"maintenance", optional, maintenance(config.maintenance)}} +
                         policy_tables(config));
    check_policy(config, whole);
    check_markets(config, whole);
  });
  if (!read) return fail(read.error());
  return config;
}

Result<Config> load_config(const std::string& path) {
  const auto text = read_file(path, config_bytes_max);
  if (!text) return fail(text.error());
  return parse_config(*text, path);
}

}  // namespace spillway
