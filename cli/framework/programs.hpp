// The start of `spillway` and `spillway-site`, and the way from the one to the other.
#pragma once

#include <filesystem>
#include <functional>

#include "cli/framework/command.hpp"

namespace spillway::cli {

// Runs `body`, on the words after the program's name, as the whole of main.
int run_main(int argc, char** argv,
             const std::function<int(const std::vector<std::string>&)>& body);

// This program's file, even if it was started through a link.
std::filesystem::path own_program();

// For exec and getopt. It points into `words`.
std::vector<char*> argv_of(std::vector<std::string>& words);

// For a command that needs the daemon's settings, its journal or Slurm. This process becomes
// spillway-site, with the same words; cli/site/program/main.cpp says what runs there.
[[noreturn]] int run_in_site_program(const Arguments& arguments);

}  // namespace spillway::cli
