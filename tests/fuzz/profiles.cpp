// An input's first line is a project's name, and the rest a tenant's config.toml.
#include "cli/framework/profiles.hpp"
#include "tests/fuzz/target.hpp"

int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  using namespace spillway;
  using namespace spillway::fuzz;
  const std::string path = "/settings/config.toml";
  const auto [project, text] = cut(text_of(data, size), '\n');
  auto profiles = cli::parse_profiles(text, path);
  if (!profiles) return 0;
  const auto changed =
      cli::with_profile(text, path, "default", {{"project", std::string{project}}});
  if (!accepted(changed)) return 0;
  (*profiles)["default"]["project"] = project;
  require(project.empty() || cli::parse_profiles(*changed, path) == profiles,
          "a change leaves the other values", *changed);
  return 0;
}
