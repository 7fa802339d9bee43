#include "core/job/containers.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <span>

#include "core/base/input_limits.hpp"
#include "core/base/text.hpp"
#include "core/crypto/crypto.hpp"

namespace spillway {
namespace {

constexpr std::string_view hub = "docker.io";
constexpr std::string_view digest_start = "@sha256:";
constexpr std::size_t tag_bytes_max = 128;

struct Reference {
  std::string repository;  // With its registry.
  std::string version;     // ":TAG", "@sha256:HASH" or empty.
};

bool is_plain(char letter) {
  return (letter >= 'a' && letter <= 'z') || (letter >= '0' && letter <= '9');
}

// Small letters and digits, with `marks` only between them.
bool is_word(std::string_view text, std::string_view marks) {
  return !text.empty() && is_plain(text.front()) && is_plain(text.back()) && !text.contains("..") &&
         std::ranges::all_of(text,
                             [&](char each) { return is_plain(each) || marks.contains(each); });
}

bool is_tag(std::string_view tag) {
  return tag.size() <= tag_bytes_max && !tag.empty() && tag[0] != '.' && tag[0] != '-' &&
         std::ranges::all_of(lower_case(tag), [](char each) {
           return is_plain(each) || each == '.' || each == '_' || each == '-';
         });
}

bool is_registry(std::string_view host) {
  const std::size_t colon = host.find(':');
  return is_word(host.substr(0, colon), ".-") &&
         (colon == std::string_view::npos || parse_integer(host.substr(colon + 1)) > 0);
}

std::optional<Reference> parse_reference(std::string_view text) {
  if (text.size() > limits::image_name_bytes) return std::nullopt;
  if (text.starts_with("docker://")) text.remove_prefix(9);
  std::string version;
  if (const std::size_t at = text.find(digest_start); at != std::string_view::npos) {
    if (!is_sha256(text.substr(at + digest_start.size()))) return std::nullopt;
    version = text.substr(at);
    text = text.substr(0, at);
  }
  if (const std::size_t at = text.find_last_of(":/"); at < text.size() && text[at] == ':') {
    if (!is_tag(text.substr(at + 1))) return std::nullopt;
    if (version.empty()) version = text.substr(at);
    text = text.substr(0, at);
  }
  auto parts = split_at(text, '/');
  std::string registry{hub};
  if (parts.size() > 1 &&
      (parts[0].find_first_of(".:") != std::string_view::npos || parts[0] == "localhost")) {
    registry = lower_case(parts[0]);
    parts.erase(parts.begin());
  }
  if (registry == "index.docker.io" || registry == "registry-1.docker.io") registry = hub;
  if (registry == hub && parts.size() == 1) parts.insert(parts.begin(), "library");
  const auto is_part = [](std::string_view part) { return is_word(part, "._-"); };
  if (parts.empty() || !is_registry(registry) || !std::ranges::all_of(parts, is_part))
    return std::nullopt;
  return Reference{fmt::format("{}/{}", registry, fmt::join(parts, "/")), std::move(version)};
}

bool matches(std::string_view pattern, const std::string& image) {
  if (pattern.ends_with("/*")) return image.starts_with(pattern.substr(0, pattern.size() - 1));
  const auto reference = parse_reference(image);
  return pattern == image || (reference && pattern == reference->repository);
}

bool allows(const ContainerTerms& terms, const std::string& image) {
  return !terms.allowed || std::ranges::count(terms.local, image) > 0 ||
         std::ranges::any_of(*terms.allowed,
                             [&](const std::string& pattern) { return matches(pattern, image); });
}

std::string choices_in(const ContainerTerms& terms) {
  constexpr std::size_t shown_max = 8;
  std::vector<std::string> all = *terms.allowed;
  all.insert(all.end(), terms.local.begin(), terms.local.end());
  if (all.empty()) return "it allows none just now";
  return fmt::format("it allows {}{}",
                     fmt::join(std::span{all}.first(std::min(all.size(), shown_max)), ", "),
                     all.size() > shown_max ? " and more, which `spillway offers` lists" : "");
}

}  // namespace

Result<std::string> full_image_name(std::string_view name) {
  const auto reference = parse_reference(name);
  if (!reference) {
    return fail(Reason::invalid, fmt::format("{} is not an image's name", in_quotes(name)),
                "write [REGISTRY/]NAME[:TAG][@sha256:HASH], with NAME in small letters; a file's "
                "path will not do");
  }
  return reference->repository + (reference->version.empty() ? ":latest" : reference->version);
}

Result<std::string> full_image_pattern(std::string_view pattern) {
  constexpr std::string_view filler = "x/x";
  const bool is_prefix = pattern.ends_with("/*");
  const auto reference = parse_reference(
      is_prefix ? fmt::format("{}{}", pattern.substr(0, pattern.size() - 1), filler) : pattern);
  // "nvcr.io" would be an image on Docker Hub, which nobody means.
  const bool is_host = !pattern.contains('/') && pattern.substr(0, pattern.find(':')).contains('.');
  if (!reference || is_host) {
    return fail(Reason::invalid, fmt::format("{} names no images", in_quotes(pattern)),
                "write a registry or folder as nvcr.io/*, or an image as python or python:3.12");
  }
  const std::string& repository = reference->repository;
  return is_prefix ? repository.substr(0, repository.size() - filler.size()) + "*"
                   : repository + reference->version;
}

std::optional<ContainerTerms> terms_of(const std::optional<ContainerSettings>& settings) {
  if (!settings) return std::nullopt;
  ContainerTerms terms{.allowed = settings->allow, .gpu_types = settings->gpu_types};
  for (const auto& [name, path] : settings->local) terms.local.push_back(name);
  return terms;
}

std::vector<std::string> images_of(const JobSpec& spec) {
  std::vector<std::string> all = spec.images;
  if (spec.container) all.push_back(spec.container->image);
  return all;
}

Result<void> check_images(const JobSpec& spec, const std::optional<ContainerTerms>& terms,
                          std::string_view site) {
  for (const std::string& image : images_of(spec)) {
    if (!terms) {
      return fail(Reason::not_offered,
                  fmt::format("site '{}' runs no containers, and the job needs the image {}", site,
                              printable(image)),
                  "choose a site for which `spillway offers` lists containers");
    }
    if (allows(*terms, image)) continue;
    return fail(Reason::not_offered,
                fmt::format("site '{}' does not allow the image {}", site, printable(image)),
                choices_in(*terms));
  }
  return {};
}

void describe(Json& json, ContainerTerms& terms) {
  json.object();
  json.sparse("allowed", terms.allowed);
  json.sparse("local", terms.local);
  json.sparse("gpu_types", terms.gpu_types);
}

}  // namespace spillway
