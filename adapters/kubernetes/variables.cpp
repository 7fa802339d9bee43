#include "adapters/kubernetes/variables.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "core/base/text.hpp"

namespace spillway::kubernetes {
namespace {

constexpr std::string_view no_secrets = "sites have no Secrets";
constexpr std::string_view use_secret =
    "remove it and pass --secret NAME, which every container gets";

void check_length(const Text& text, const Field& where) {
  if (text.size() <= limits::variable_bytes) return;
  where.refuse(fmt::format("comes to more than {} bytes", limits::variable_bytes),
               "put long text in a ConfigMap's volume", Reason::too_large);
}

void set_variable(Texts& variables, const std::string& name, Text value, const Field& where) {
  const auto is_allowed = [](char letter) {
    return letter >= ' ' && letter <= '~' && letter != '=';
  };
  if (name.empty() || name.size() > name_bytes_max || !std::ranges::all_of(name, is_allowed))
    where.refuse("names the variable " + in_quotes(name), "use printable ASCII without '='");
  check_length(value, where);
  where.spend(name.size() + value.size());
  variables[name] = std::move(value);
  if (std::ssize(variables) <= limits::variables) return;
  where.refuse(fmt::format("makes more than {} variables", limits::variables), "set fewer",
               Reason::too_large);
}

// The KEY of PREFIX['KEY'].
std::optional<std::string> subscript(std::string_view path, std::string_view prefix) {
  if (!path.starts_with(prefix)) return std::nullopt;
  path.remove_prefix(prefix.size());
  if (path.size() < 4 || !path.starts_with("['") || !path.ends_with("']")) return std::nullopt;
  return std::string{path.substr(2, path.size() - 4)};
}

Text pod_field(const Field& reference, const Identity& identity) {
  reference.expect("fieldPath apiVersion");
  const std::string path = reference["fieldPath"].required().text();
  const auto value_in = [](const Texts& texts, const std::string& key) {
    return texts.contains(key) ? texts.at(key) : "";
  };
  if (path == "metadata.name") return identity.name;
  if (path == "metadata.namespace") return identity.space;
  if (path == "spec.nodeName") return at_run_time("$SLURMD_NODENAME");
  if (among(path, "status.podIP status.podIPs status.hostIP status.hostIPs"))
    return at_run_time("$(sw_address_of \"$SLURMD_NODENAME\")");
  if (const auto key = subscript(path, "metadata.labels")) return value_in(identity.labels, *key);
  if (const auto key = subscript(path, "metadata.annotations"))
    return value_in(identity.annotations, *key);
  reference["fieldPath"].unsupported(fmt::format("a pod has no {} here", in_quotes(path)),
                                     "use metadata.name, metadata.namespace, spec.nodeName, "
                                     "status.podIP, a label or an annotation");
}

Text resource_field(const Field& reference, const Field& container) {
  reference.expect("resource divisor containerName");
  const Field owner = reference["containerName"];
  if (owner.is_set() && owner.text() != container["name"].text())
    owner.unsupported("a container sees only its own resources", "write the value out");
  const Field resource = reference["resource"].required();
  const std::string path = resource.one_of("limits.cpu limits.memory requests.cpu requests.memory");
  const std::string name = path.substr(path.find('.') + 1);
  auto amount = container["resources"][path.substr(0, path.find('.'))][name].quantity();
  if (!amount) amount = container["resources"]["limits"][name].quantity();
  if (!amount) resource.unsupported("the container does not state it", "add it to its resources");
  const Quantity divisor = reference["divisor"].quantity().value_or(Quantity{});
  return std::to_string(rounded_up(*amount, divisor == Quantity{} ? units(1) : divisor));
}

std::optional<Text> value_from(const Field& source, const Field& container,
                               const Identity& identity, const Objects& objects) {
  source.expect(
      "fieldRef resourceFieldRef configMapKeyRef",
      {{"secretKeyRef", no_secrets, use_secret},
       {"fileKeyRef", "variables are set before the pod starts", "read the file yourself"}});
  if (source["fieldRef"]) return pod_field(source["fieldRef"], identity);
  if (source["resourceFieldRef"]) return resource_field(source["resourceFieldRef"], container);
  const Field reference = source["configMapKeyRef"].required();
  reference.expect("name key optional");
  const bool optional = reference["optional"].flag();
  const std::string key = reference["key"].required().name();
  const Object* map =
      find_object(objects, Kind::config_map, identity.space, reference["name"], optional);
  if (map != nullptr && map->root["data"][key]) return map->root["data"][key].text();
  if (optional) return std::nullopt;
  reference["key"].refuse(fmt::format("names {}, which {} lacks", in_quotes(key), map->title),
                          "add it there, or mark it optional", Reason::not_found);
}

}  // namespace

Text expanded(const Field& field, const Texts& variables) {
  const std::string whole = field.text();
  const std::size_t last_close = whole.rfind(')');
  Text text;
  for (std::size_t at = 0; at < whole.size(); ++at) {
    const std::string_view rest = std::string_view{whole}.substr(at);
    if (rest.starts_with("$(") && last_close != std::string::npos && at < last_close) {
      const std::size_t close = rest.find(')');
      const auto found = variables.find(std::string{rest.substr(2, close - 2)});
      text += found == variables.end() ? rest.substr(0, close + 1) : found->second;
      at += close;
    } else {
      text += rest.front();
      if (rest.starts_with("$$")) ++at;
    }
    check_length(text, field);
  }
  return text;
}

Texts read_variables(const Field& container, const Identity& identity, const Objects& objects) {
  Texts variables = identity.variables;
  for (const Field& source : container["envFrom"].items(volumes_max)) {
    source.expect("configMapRef prefix", {{"secretRef", no_secrets, use_secret}});
    const Field reference = source["configMapRef"].required();
    reference.expect("name optional");
    const Object* map = find_object(objects, Kind::config_map, identity.space, reference["name"],
                                    reference["optional"].flag());
    if (map == nullptr) continue;
    for (const auto& [key, value] : map->root["data"].entries())
      set_variable(variables, source["prefix"].text() + key, value.text(), source);
  }
  for (const Field& entry : container["env"].items(limits::variables)) {
    entry.expect("name value valueFrom");
    const Field source = entry["valueFrom"];
    if (source && !entry["value"].text().empty())
      source.refuse("stands beside value", "keep one of them");
    const std::string name = entry["name"].required().text();
    auto value = source ? value_from(source, container, identity, objects)
                        : expanded(entry["value"], variables);
    if (value) set_variable(variables, name, std::move(*value), entry);
  }
  return variables;
}

}  // namespace spillway::kubernetes
