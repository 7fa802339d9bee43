#include "config/config.hpp"

#include <fmt/format.h>
#include <toml++/toml.h>

#include <algorithm>
#include <filesystem>
#include <functional>
#include <ranges>
#include <span>

#include "adapters/files/files.hpp"
#include "core/limits.hpp"
#include "core/manifest.hpp"
#include "core/spelling.hpp"
#include "core/text.hpp"

namespace spillway {
namespace {

constexpr std::size_t config_bytes_max = 4 * limits::mib;
constexpr std::int64_t max_jobs_max = 1'000'000;
constexpr Seconds duration_max{limits::minutes * 60};

// Carries the first fault out of the nested readers.
struct Refusal : std::exception {
  explicit Refusal(Error why) : error(std::move(why)) {}
  Error error;
};

// A value of the file, with what a message about it needs.
struct Value {
  const toml::node* node;
  std::string name;  // "site.key"; empty for the whole file.
  const std::string* file;

  [[noreturn]] void refuse(std::string_view problem, std::string fix) const {
    const auto line = std::max<toml::source_index>(node->source().begin.line, 1);
    throw Refusal{
        {Reason::invalid,
         fmt::format("{}:{}: {} {}", *file, line, name.empty() ? "the file" : name, problem),
         std::move(fix)}};
  }

  template <class T>
  [[nodiscard]] T take(Result<T> result) const {
    if (!result) refuse("is not valid: " + result.error().cause, result.error().fix);
    if constexpr (!std::is_void_v<T>) return std::move(*result);
  }

  [[nodiscard]] const toml::table& table() const {
    if (!node->is_table()) refuse("must be a table", fmt::format("write it as [{}]", name));
    return *node->as_table();
  }

  [[nodiscard]] Value at(std::string_view key) const {
    return {table().get(key), name + (name.empty() ? "" : ".") + printable(key), file};
  }

  [[nodiscard]] std::string text(std::string_view example) const {
    const std::string fix = fmt::format("write it in quotes, such as \"{}\"", example);
    if (!node->is_string()) refuse("must be a string", fix);
    const std::string& content = node->as_string()->get();
    if (trimmed(content).empty()) refuse("is empty", fix);
    if (printable(content) != content) refuse("holds a control character", fix);
    return content;
  }
};

using Reader = std::function<void(const Value&)>;
enum class Need { required, optional };
using enum Need;

struct Key {
  std::string_view name;
  Need need;
  Reader read;
};

void refuse_unknown(const Value& parent, std::string_view key, std::span<const Key> keys) {
  const auto names = keys | std::views::transform(&Key::name);
  const std::vector<std::string_view> known(names.begin(), names.end());
  if (std::ranges::find(known, key) != known.end()) return;
  const auto nearest = nearest_word(key, known);
  parent.at(key).refuse("is not a known key",
                        nearest ? fmt::format("did you mean '{}'?", *nearest)
                                : fmt::format("the keys here are {}", fmt::join(known, ", ")));
}

// Unknown keys come first: a misspelt key explains the missing one.
void read_keys(const Value& value, std::initializer_list<Key> keys) {
  for (const auto& entry : value.table()) refuse_unknown(value, entry.first.str(), keys);
  for (const Key& key : keys) {
    if (value.table().contains(key.name)) {
      key.read(value.at(key.name));
    } else if (key.need == required) {
      value.refuse(value.name.empty() ? fmt::format("has no [{}] table", key.name)
                                      : fmt::format("lacks the key '{}'", key.name),
                   "add it, as spillwayd.example.toml shows");
    }
  }
}

Reader text(std::string& into, std::string_view example) {
  return [&into, example](const Value& value) { into = value.text(example); };
}

Reader party_name(std::string& into) {
  return [&into](const Value& value) {
    into = value.text("hilltop");
    value.take(check_party_name(into));
  };
}

Reader unix_user(auto& into) {
  return [&into](const Value& value) {
    const std::string user = value.text("acme");
    if (user == "root") value.refuse("may not be root", "name an unprivileged Unix user");
    into = user;
  };
}

Reader path(std::string& into) {
  return [&into](const Value& value) {
    const std::string given = value.text("/etc/spillway");
    if (given.starts_with('~')) value.refuse("starts with ~", "write the whole path");
    const auto whole = (std::filesystem::path{*value.file}.parent_path() / given);
    std::error_code problem;
    into = std::filesystem::absolute(whole, problem).lexically_normal();
    if (problem) value.refuse("cannot be resolved: " + problem.message(), "write the whole path");
    if (into.size() > 1 && into.ends_with('/')) into.pop_back();
  };
}

Reader url(std::string& into) {
  return [&into](const Value& value) {
    into = value.text("https://ledger.example.org");
    if (into.starts_with("https://") || into.starts_with("http://")) return;
    value.refuse("is not a URL: " + in_quotes(into), "start it with https://");
  };
}

std::string one_of(const Value& value, std::span<const std::string_view> choices) {
  std::string word = lower_case(value.text(choices.front()));
  if (std::ranges::find(choices, word) != choices.end()) return word;
  value.refuse("cannot be " + in_quotes(word),
               fmt::format("use one of {}", fmt::join(choices, ", ")));
}

Reader choice(std::string& into, auto choices) {
  return [&into, choices](const Value& value) { into = one_of(value, choices); };
}

template <NamedEnum E>
Reader choice(E& into) {
  return [&into](const Value& value) { into = *from_name<E>(one_of(value, names_of(E{}))); };
}

Reader flag(bool& into) {
  return [&into](const Value& value) {
    if (!value.node->is_boolean()) value.refuse("must be true or false", "write it without quotes");
    into = value.node->as_boolean()->get();
  };
}

Reader count(std::int64_t& into, std::int64_t most) {
  return [&into, most](const Value& value) {
    const std::string fix = fmt::format("write a number from 1 to {}, without quotes", most);
    if (!value.node->is_integer()) value.refuse("must be a whole number", fix);
    into = value.node->as_integer()->get();
    if (into < 1 || into > most) value.refuse(fmt::format("cannot be {}", into), fix);
  };
}

Reader duration(auto& into, Seconds least = Seconds{1}) {
  return [&into, least](const Value& value) {
    const Seconds length = value.take(parse_duration(value.text("5m")));
    if (length < least || length > duration_max) {
      value.refuse("is out of range", fmt::format("use from {}s to {}d", least.count(),
                                                  duration_max / std::chrono::days{1}));
    }
    into = length;
  };
}

Reader size(auto& into) {
  return [&into](const Value& value) { into = value.take(parse_bytes(value.text("100G"))); };
}

// Text of several lines.
Reader prose(std::string& into, std::size_t bytes_max) {
  return [&into, bytes_max](const Value& value) {
    if (!value.node->is_string()) value.refuse("must be a string", "write it in quotes");
    into = trimmed(value.node->as_string()->get());
    std::erase(into, '\r');
    if (into.size() > bytes_max) {
      value.refuse("is too long", fmt::format("keep it within {} bytes", bytes_max));
    }
  };
}

Reader price(Money& into) {
  return [&into](const Value& value) {
    if (value.node->is_number()) {
      value.refuse("is a TOML number, which cannot hold a price exactly",
                   "put it in quotes, such as \"0.02\"");
    }
    into = value.take(parse_money(value.text("0.02")));
    value.take(check_prices({.cpu_hour = into}));
  };
}

// A table whose keys the operator chooses. `reader` gives the reader of one entry.
template <class T>
Reader each(std::map<std::string, T>& into, Reader (*reader)(T&),
            Result<void> (*check_name)(std::string_view)) {
  return [&into, reader, check_name](const Value& value) {
    for (const auto& entry : value.table()) {
      const std::string name{entry.first.str()};
      value.at(name).take(check_name(name));
      reader(into[name])(value.at(name));
    }
  };
}

Result<void> check_slurm_name(std::string_view name) {
  if (!name.empty() && name.size() <= limits::label_bytes && printable(name) == name &&
      name.find_first_of(" ,") == std::string_view::npos) {
    return {};
  }
  return fail(Reason::invalid, in_quotes(name) + " is not a name in Slurm",
              "spell it as slurm.conf does");
}

Reader aliases(std::vector<std::string>& into) {
  return [&into](const Value& value) {
    if (!value.node->is_array() || value.node->as_array()->size() > limits::aliases) {
      value.refuse(fmt::format("must be a list of at most {} names", limits::aliases),
                   R"(write ["normal", "compute"], or ["*"] for any name)");
    }
    for (const toml::node& each : *value.node->as_array()) {
      into.push_back(Value{&each, value.name, value.file}.text("normal"));
      value.take(check_slurm_name(into.back()));
    }
  };
}

Reader storage(Config::Storage& into) {
  return [&into](const Value& value) {
    read_keys(value, {{"home_dir", optional, path(into.home_dir)},
                      {"home_quota", optional, size(into.home_quota)},
                      {"scratch_quota", optional, size(into.scratch_quota)},
                      {"retention", optional, duration(into.retention)},
                      {"check_interval", optional, duration(into.check_interval)}});
  };
}

Reader site(Config::Site& into) {
  return [&into](const Value& value) {
    constexpr auto levels = words("debug", "info", "warn", "error", "off");
    read_keys(value, {{"name", required, party_name(into.name)},
                      {"key", required, path(into.key)},
                      {"state_dir", required, path(into.state_dir)},
                      {"workspace_dir", required, path(into.workspace_dir)},
                      {"user", optional, unix_user(into.user)},
                      {"log_level", optional, choice(into.log_level, levels)},
                      {"description", optional, prose(into.description, limits::description_bytes)},
                      {"setup_script", optional, path(into.setup_script)}});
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
                      {"conf", optional, path(into.conf)}});
    if (into.auth == SlurmAuth::jwt && into.token_file.empty()) {
      value.at("auth").refuse("is \"jwt\", which needs a token",
                              "add token_file, the path of a file that holds it");
    }
  };
}

Reader site_limits(Config::Limits& into) {
  return [&into](const Value& value) {
    read_keys(value, {{"max_jobs", optional, count(into.max_jobs, max_jobs_max)},
                      {"unstartable_after", optional, duration(into.unstartable_after)}});
  };
}

Reader metering(Config::Metering& into) {
  return [&into](const Value& value) {
    read_keys(value, {{"interval", optional, duration(into.interval)},
                      {"lost_after", optional, duration(into.lost_after)},
                      {"accounting_wait", optional, duration(into.accounting_wait)}});
  };
}

Reader gpu_prices(std::map<std::string, Money>& into) {
  return [&into](const Value& value) {
    if (!value.node->is_table()) {
      value.refuse("must give a price for each GPU type",
                   R"(write { a100 = "1.50" }, or { gpu = "1.50" } where Slurm names no type)");
    }
    each(into, price, check_slurm_name)(value);
  };
}

Reader partition(Config::Partition& into) {
  return [&into](const Value& value) {
    constexpr Seconds minute{60};  // Slurm's time limits are whole minutes.
    read_keys(value, {{"cpu_hour", optional, price(into.prices.cpu_hour)},
                      {"memory_gib_hour", optional, price(into.prices.memory_gib_hour)},
                      {"gpu_hour", optional, gpu_prices(into.prices.gpu_hour)},
                      {"preemptible", optional, flag(into.preemptible)},
                      {"aliases", optional, aliases(into.aliases)},
                      {"max_walltime", optional, duration(into.max_walltime, minute)},
                      {"default_walltime", optional, duration(into.default_walltime, minute)}});
    if (into.max_walltime && into.default_walltime > into.max_walltime) {
      value.at("default_walltime").refuse("is longer than max_walltime", "shorten it");
    }
  };
}

Reader partitions(std::map<std::string, Config::Partition>& into) {
  return [&into](const Value& value) {
    if (value.table().empty() || value.table().size() > limits::partitions) {
      value.refuse(fmt::format("must list from 1 to {} partitions", limits::partitions),
                   "give each one that you offer a table, such as [partitions.batch]");
    }
    each(into, partition, check_slurm_name)(value);
  };
}

Reader tenant(Config::Tenant& into) {
  return [&into](const Value& value) {
    read_keys(value, {{"key", required, path(into.key)},
                      {"user", required, unix_user(into.user)},
                      {"account", optional, text(into.account, "acme")},
                      {"home_quota", optional, size(into.home_quota)},
                      {"scratch_quota", optional, size(into.scratch_quota)}});
  };
}

}  // namespace

Result<Config> parse_config(std::string_view text, const std::string& path) try {
  const toml::table root = toml::parse(text, path);
  Config config;
  read_keys({&root, "", &path},
            {{"site", required, site(config.site)},
             {"ledger", required, ledger(config.ledger)},
             {"slurm", optional, slurm(config.slurm)},
             {"limits", optional, site_limits(config.limits)},
             {"metering", optional, metering(config.metering)},
             {"storage", optional, storage(config.storage)},
             {"partitions", required, partitions(config.partitions)},
             {"tenants", optional, each(config.tenants, tenant, check_party_name)}});
  return config;
} catch (const toml::parse_error& error) {
  return fail(Reason::invalid,
              fmt::format("{}:{}: this is not valid TOML ({})", path, error.source().begin.line,
                          printable(error.description())),
              "write key = \"value\" with plain quotes, and save the file as UTF-8");
} catch (const Refusal& refusal) {
  return fail(refusal.error);
}

Result<Config> load_config(const std::string& path) {
  const auto text = read_file(path, config_bytes_max);
  if (!text) return fail(text.error());
  return parse_config(*text, path);
}

}  // namespace spillway
