// What our calls through libcurl share, whatever their protocol.
#pragma once

#include <curl/curl.h>

#include <atomic>
#include <memory>
#include <string>

namespace spillway::curl {

template <class T, auto Free>
struct Deleter {
  void operator()(T* pointer) const { Free(pointer); }
};
template <class T, auto Free>
using Owned = std::unique_ptr<T, Deleter<T, Free>>;

std::string part_of(CURLU* url, CURLUPart part);
bool is_loopback(const std::string& host);

// libcurl knows only where the machine that built it keeps them. Empty if there are none.
std::string authorities_of_host();

// `ca_file` is empty for the system's authorities.
void set_usual_options(CURL* easy, const std::string& ca_file);

// It stays open between calls.
class Connection {
 public:
  Connection();

  // Setting `*abort` ends it within moments.
  CURLcode perform(CURL* easy, const std::atomic<bool>* abort);

 private:
  Owned<CURLM, curl_multi_cleanup> multi_;
};

}  // namespace spillway::curl
