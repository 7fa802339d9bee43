#include "adapters/kubernetes/volumes.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cctype>
#include <charconv>

#include "core/base/text.hpp"

namespace spillway::kubernetes {
namespace {

constexpr std::int64_t usual_mode = 0644;
constexpr std::int64_t mode_max = 0777;

// A runtime reads ':', ',' and quotes as the syntax of a mount.
std::string relative_path(const Field& field) {
  const std::string path = field.text();
  auto parts = split_at(path, '/');
  std::erase_if(parts, [](std::string_view part) { return part.empty() || part == "."; });
  if (path.size() > limits::path_bytes || printable(path) != path ||
      path.find_first_of(":,\"\\") != std::string::npos || std::ranges::count(parts, "..") > 0) {
    field.refuse(
        "cannot be " + in_quotes(path),
        fmt::format("use at most {} printable characters, without '..' or any of : , \" \\",
                    limits::path_bytes));
  }
  return fmt::to_string(fmt::join(parts, "/"));
}

// In YAML 1.1 a leading 0 means octal. JSON has only decimals.
std::int64_t mode_of(const Field& field, std::int64_t otherwise) {
  const std::string text = field.text();
  if (text.size() < 2 || text[0] != '0') return field.integer(0, mode_max).value_or(otherwise);
  const char* const end = text.data() + text.size();
  std::int64_t mode = -1;
  const auto read = std::from_chars(text.data() + (text[1] == 'o' ? 2 : 1), end, mode, 8);
  if (read.ptr == end && mode >= 0 && mode <= mode_max) return mode;
  field.refuse("cannot be " + in_quotes(text), "write a mode from 0 to 0777");
}

std::string base64_in(const Field& field) {
  std::string text = field.text();
  std::erase_if(text, [](char letter) { return letter == '\n' || letter == '\r'; });
  const auto padding = std::ranges::find_if_not(text, [](unsigned char letter) {
    return std::isalnum(letter) || letter == '+' || letter == '/';
  });
  if (text.size() % 4 == 0 && std::string_view{"=="}.starts_with({padding, text.end()}))
    return text;
  field.refuse("is not base64", "put plain text under data");
}

void add_file(Volume& volume, const Object& map, const std::string& key, File file,
              const Field& where) {
  const Field binary = map.root["binaryData"][key];
  file.is_base64 = static_cast<bool>(binary);
  file.content = binary ? base64_in(binary) : map.root["data"][key].text();
  where.spend(file.path.size() + file.content.size());
  if (volume.files.size() == files_max)
    where.refuse(fmt::format("has more than {} files", files_max), "use --send", Reason::too_large);
  volume.files.push_back(std::move(file));
}

void read_config_map(Volume& volume, const Field& source, const std::string& space,
                     const Objects& objects) {
  source.expect("name items defaultMode optional");
  volume.read_only = true;
  const bool optional = source["optional"].flag();
  const std::int64_t mode = mode_of(source["defaultMode"], usual_mode);
  const Object* map = find_object(objects, Kind::config_map, space, source["name"], optional);
  if (map == nullptr) return;
  for (const Field& item : source["items"].items(files_max)) {
    item.expect("key path mode");
    const std::string key = item["key"].required().name();
    const File file{relative_path(item["path"]), mode_of(item["mode"], mode)};
    if (file.path.empty()) item["path"].refuse("names no file", "give one");
    if (map->root["data"][key] || map->root["binaryData"][key]) {
      add_file(volume, *map, key, file, item);
    } else if (!optional) {
      item["key"].refuse(fmt::format("names {}, which {} lacks", in_quotes(key), map->title),
                         "add it there, or mark the volume optional", Reason::not_found);
    }
  }
  if (source["items"].is_set()) return;
  for (const char* part : {"data", "binaryData"}) {
    for (const auto& [key, value] : map->root[part].entries()) {
      if (!is_name(key))
        value.refuse("cannot name a file", "use letters, digits, '-', '.' and '_'");
      add_file(volume, *map, key, {key, mode}, source);
    }
  }
}

}  // namespace

std::string container_path(const Field& field) {
  if (field.text().empty()) return {};
  if (!field.text().starts_with('/')) field.refuse("is a relative path", "start it with /");
  return "/" + relative_path(field);
}

std::vector<Volume> read_volumes(const Field& list, const std::string& space,
                                 const Objects& objects) {
  std::vector<Volume> volumes;
  for (const Field& field : list.items(volumes_max)) {
    for (const auto& [key, source] : field.entries()) {
      if (among(key, "name emptyDir configMap")) continue;
      source.unsupported("a volume is an emptyDir, or a ConfigMap from this file",
                         "send data with --send, keep it in $SPILLWAY_HOME, or use --secret");
    }
    Volume volume{field["name"].required().name()};
    if (std::ranges::count(volumes, volume.name, &Volume::name) > 0)
      field["name"].refuse("is that of an earlier volume", "give each its own");
    const Field empty = field["emptyDir"];
    if (empty && field["configMap"]) empty.refuse("stands beside configMap", "keep one of them");
    empty.expect("medium", {{"sizeLimit", "only the job's memory and the node's disk bound it"}});
    volume.in_memory = !empty["medium"].one_of("Memory").empty();
    if (field["configMap"]) read_config_map(volume, field["configMap"], space, objects);
    volumes.push_back(std::move(volume));
  }
  return volumes;
}

std::vector<Mount> read_mounts(const Field& list, std::span<const Volume> volumes,
                               const std::string& container) {
  std::vector<Mount> mounts;
  for (const Field& field : list.items(volumes_max)) {
    field.expect("name mountPath readOnly subPath",
                 {{"mountPropagation recursiveReadOnly", "a container mounts nothing itself"},
                  {"subPathExpr", "paths are fixed before the pod starts", "use subPath"}});
    const auto volume = std::ranges::find(volumes, field["name"].required().text(), &Volume::name);
    if (volume == volumes.end())
      field["name"].refuse("names no volume of the pod", "add it to volumes", Reason::not_found);
    Mount mount{at_run_time(fmt::format("${{sw_volumes[{}]}}", volume - volumes.begin())),
                container_path(field["mountPath"].required()),
                field["readOnly"].flag() || volume->read_only};
    if (const std::string part = relative_path(field["subPath"]); !part.empty())
      mount.source += "/" + part;
    if (mount.target.size() < 2 || std::ranges::count(mounts, mount.target, &Mount::target) > 0)
      field["mountPath"].refuse("is the root, or that of an earlier mount", "choose another");
    field.spend(mount.source.size() + mount.target.size());
    mounts.push_back(std::move(mount));
  }
  for (Mount own : {Mount{at_run_time("$sw_scratch") + "/tmp." + container, "/tmp"},
                    Mount{at_run_time("$sw_memory") + "/shm", "/dev/shm"},
                    Mount{at_run_time("$sw_scratch") + "/hosts", "/etc/hosts", true}}) {
    if (std::ranges::count(mounts, own.target, &Mount::target) == 0)
      mounts.push_back(std::move(own));
  }
  std::ranges::sort(mounts, {}, &Mount::target);
  return mounts;
}

}  // namespace spillway::kubernetes
