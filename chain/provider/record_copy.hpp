// The chain keeps no signed records, so one lost disk would lose them all. This keeps a second copy
// of the book's, one to a line, and gives a new or restored book back what it lacks.
#pragma once

#include <array>
#include <string>

#include "chain/provider/settings.hpp"
#include "chain/provider/shared.hpp"

namespace spillway::chain {

class RecordCopy {
 public:
  RecordCopy(Shared& shared, const ProviderSettings& settings);

  // Until the market closes. It has a thread of its own, since the copy's file system may hang.
  void run();

 private:
  using Lines = std::vector<std::string>;
  struct File {
    std::string path;
    Lines (Book::*page_after)(std::int64_t seq);
    std::string Report::* field;
    std::int64_t lines = 0;
    std::int64_t bytes = -1;  // As this process left it.
  };

  Result<Lines> page_after(const File& file, std::int64_t seq);
  Result<void> synchronise(File& file);
  Result<void> read_back(File& file);
  Result<void> give_back(const File& file, const Lines& lines);
  Result<void> append(File& file);

  Shared& shared_;
  const ProviderSettings& settings_;
  std::array<File, 2> files_;
};

}  // namespace spillway::chain
