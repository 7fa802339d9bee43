#include "ledger/portal/portal.hpp"

#include <algorithm>
#include <boost/algorithm/hex.hpp>

#include "core/crypto/crypto.hpp"
#include "finance/statement_page.hpp"

namespace spillway::ledger {
namespace {

// No script or style but our own files, no text turned into markup, no form and no framing. A
// statement's tab takes its style from the statement, so that style is named by its hash.
std::string content_policy() {
  std::string hash = to_base64url(boost::algorithm::unhex(sha256_hex(finance::statement_style())));
  std::ranges::replace(hash, '-', '+');
  std::ranges::replace(hash, '_', '/');
  return "default-src 'none'; script-src 'self'; style-src 'self' 'sha256-" + hash +
         "='; img-src 'self'; connect-src 'self'; base-uri 'none'; form-action 'none'; "
         "frame-ancestors 'none'; require-trusted-types-for 'script'; trusted-types 'none'";
}

const char* type_of(std::string_view name) {
  if (name.ends_with(".js")) return "text/javascript; charset=utf-8";
  if (name.ends_with(".json")) return "application/json";
  if (name.ends_with(".css")) return "text/css; charset=utf-8";
  return name.ends_with(".svg") ? "image/svg+xml" : "text/html; charset=utf-8";
}

}  // namespace

std::optional<http::Response> portal_file(const http::Head& head) {
  static const std::map<std::string_view, std::string_view> files{
#include "files.inc"
  };
  const bool is_root = head.path.empty() || head.path == std::vector<std::string>{""};
  const bool is_file = (head.path.size() == 2 && head.path[0] == "portal") ||
                       head.path == std::vector<std::string>{"openapi.json"} ||
                       head.path == std::vector<std::string>{"v1", "openapi.json"};
  const auto file = is_root || is_file
                        ? files.find(is_root ? std::string_view{"index.html"} : head.path.back())
                        : files.end();
  if (file == files.end() || (head.method != "GET" && head.method != "HEAD")) return std::nullopt;
  return http::Response{.headers = {{"Content-Type", type_of(file->first)},
                                    {"Content-Security-Policy", content_policy()},
                                    {"Cross-Origin-Opener-Policy", "same-origin"},
                                    {"Cross-Origin-Resource-Policy", "same-origin"},
                                    {"Referrer-Policy", "no-referrer"},
                                    {"X-Content-Type-Options", "nosniff"},
                                    {"Cache-Control", "no-cache"}},
                        .body = std::string{file->second}};
}

}  // namespace spillway::ledger
