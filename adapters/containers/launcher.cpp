#include "adapters/containers/launcher.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cctype>

namespace spillway {
namespace {

constexpr std::string_view launcher =
#include "launcher.inc"
    ;
constexpr std::string_view pull =
#include "pull.inc"
    ;

bool is_control(unsigned char letter) { return letter < 0x20 || letter == 0x7f; }

std::string bash_array(std::string_view name, std::span<const std::string> words) {
  std::vector<std::string> quoted;
  std::ranges::transform(words, std::back_inserter(quoted), bash_word);
  return fmt::format("{}=({})\n", name, fmt::join(quoted, " "));
}

}  // namespace

std::string bash_word(std::string_view text) {
  const auto is_inert = [](unsigned char letter) {
    return std::isalnum(letter) || std::string_view{"_-./:@"}.contains(static_cast<char>(letter));
  };
  if (!text.empty() && std::ranges::all_of(text, is_inert)) return std::string{text};
  if (std::ranges::none_of(text, is_control) && !text.contains('\''))
    return fmt::format("'{}'", text);
  std::string word = "$'";
  for (const char letter : text) {
    const auto byte = static_cast<unsigned char>(letter);
    if (letter == '\n') {
      word += "\\n";
    } else if (is_control(byte) || byte > 0x7f) {  // In some locales a high byte hides a backslash.
      word += fmt::format("\\x{:02x}", byte);
    } else {
      if (letter == '\'' || letter == '\\') word += '\\';
      word += letter;
    }
  }
  return word + "'";
}

std::string container_launcher(const ContainerSettings& settings,
                               std::span<const std::string> images,
                               std::span<const std::string> variables) {
  std::string sources;
  for (const std::string& image : images) {
    const auto copy = settings.local.find(image);
    const std::string pulled = settings.exec.empty() ? "docker://" + image : image;
    sources += fmt::format(" [{}]={}", bash_word(image),
                           bash_word(copy == settings.local.end() ? pulled : copy->second));
  }
  return fmt::format("declare -A sw_sources=({} )\nsw_apptainer={}\n", sources,
                     bash_word(settings.apptainer)) +
         bash_array("sw_options", settings.options) +
         bash_array("sw_gpu_options", settings.gpu_options) + bash_array("sw_exec", settings.exec) +
         bash_array("sw_run", settings.run) + bash_array("sw_mount", settings.mount) +
         bash_array("sw_variable", settings.variable) + bash_array("sw_passed", variables) +
         fmt::format("{}{}", pull.substr(pull.find("\n\n")),
                     launcher.substr(launcher.find("\n\n")));
}

}  // namespace spillway
