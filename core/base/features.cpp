#include "core/base/features.hpp"

#include <algorithm>
#include <array>

namespace spillway {

Features own_features() {
  const auto names = names_of(Feature{});
  return {names.begin(), names.end()};
}

bool supports(const Features& listed, Feature feature) {
  constexpr std::array unlisted{Feature::arrays,  Feature::dependencies, Feature::inputs,
                                Feature::secrets, Feature::members,      Feature::workflows};
  return listed.empty() ? std::ranges::count(unlisted, feature) > 0
                        : std::ranges::count(listed, name_of(feature)) > 0;
}

}  // namespace spillway
