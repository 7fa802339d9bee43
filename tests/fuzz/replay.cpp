// Takes libFuzzer's place in the ordinary build: it gives a target each file of a folder.
#include <filesystem>
#include <fstream>
#include <iostream>
#include <iterator>
#include <vector>

#include "tests/fuzz/target.hpp"

int main(int count, char** words) {
  spillway::fuzz::require(count == 2, "the one argument is a folder of inputs");
  std::size_t replayed = 0;
  for (const auto& entry : std::filesystem::directory_iterator{words[1]}) {
    std::cerr << entry.path().string() << '\n';
    std::ifstream file{entry.path(), std::ios::binary};
    spillway::fuzz::require(file.is_open(), "the input can be read");
    const std::vector<std::uint8_t> input(std::istreambuf_iterator<char>{file}, {});
    LLVMFuzzerTestOneInput(input.data(), input.size());
    ++replayed;
  }
  return replayed > 0 ? 0 : 1;
}
