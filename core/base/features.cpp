#include "core/base/features.hpp"

#include <algorithm>
#include <array>

namespace spillway {

Features own_features() {
  const auto names = names_of(Feature{});
  Features features{names.begin(), names.end()};
  std::erase(features, name_of(Feature::mail));
  return features;
}

bool supports(const Features& listed, Feature feature) {
  constexpr std::array unlisted{Feature::arrays,  Feature::dependencies, Feature::inputs,
                                Feature::secrets, Feature::members,      Feature::workflows};
  return listed.empty() ? std::ranges::count(unlisted, feature) > 0
                        : std::ranges::count(listed, name_of(feature)) > 0;
}

}  // namespace spillway
