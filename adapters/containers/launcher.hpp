// The bash script that starts a container on a compute node.
#pragma once

#include <span>

#include "core/job/containers.hpp"

namespace spillway {

// One bash word, on one line, that stands for exactly this text.
std::string bash_word(std::string_view text);

// It can start only `images`, and passes the job's `variables` into each. launcher.bash gives its
// arguments.
std::string container_launcher(const ContainerSettings& settings,
                               std::span<const std::string> images,
                               std::span<const std::string> variables);

}  // namespace spillway
