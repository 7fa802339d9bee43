#include <fmt/core.h>

#include <cstdlib>
#include <filesystem>
#include <future>

#include "adapters/http/client.hpp"
#include "tests/unit/ledger/running.hpp"

// NOLINTBEGIN(concurrency-mt-unsafe,bugprone-command-processor): nothing else runs meanwhile.
namespace spillway::ledger {
namespace {

// A private CA, and its certificate for 127.0.0.1.
struct Secure : Running {
  Secure() {
    std::filesystem::create_directory(folder);
    const std::string make = "openssl req -x509 -newkey ed25519 -nodes -days 2";
    const std::string script = fmt::format(
        "cd '{0}' && exec 2>log && {1} -subj /CN=ca -keyout ca.key -out ca.pem &&"
        " {1} -subj /CN=ledger -keyout tls.key -out tls.pem -CA ca.pem -CAkey ca.key"
        " -addext subjectAltName=IP:127.0.0.1 -addext basicConstraints=CA:FALSE",
        folder, make);
    REQUIRE(std::system(script.c_str()) == 0);
    for (const char* name : {"https_proxy", "HTTPS_PROXY", "no_proxy", "NO_PROXY"}) unsetenv(name);
    start({.tls_certificate_file = folder + "/tls.pem", .tls_key_file = folder + "/tls.key"});
  }
  ~Secure() { std::filesystem::remove_all(folder); }

  [[nodiscard]] Result<Party> whoami(const std::string& at, const std::string& ca_name) const {
    return Client({at, ca_name.empty() ? "" : folder + "/" + ca_name}, key_of("acme")).whoami();
  }

  std::string folder = std::filesystem::temp_directory_path() / ("spillway-" + random_hex(8));
};

}  // namespace

TEST_CASE_METHOD(Secure, "TLS works with a private CA, and only for the certificate's host") {
  CHECK(ok(whoami(url, "ca.pem")).name == "acme");
  CHECK(has(why(whoami(url, "")), "CA file"));
  CHECK(has(why(whoami(url, "missing.pem")), "cannot read certificates"));
  const std::string port = url.substr(url.rfind(':'));
  CHECK(has(why(whoami("https://localhost" + port, "ca.pem")), "host's name"));
  CHECK(reason_of(whoami("http://127.0.0.1" + port, "")) == "unavailable");
  CHECK(reason_of(http::Server::listen({"127.0.0.1:0", folder + "/tls.pem", folder + "/ca.key"})) ==
        "invalid");
}

TEST_CASE_METHOD(Secure, "The client honours https_proxy and no_proxy") {
  const Socket proxy = Socket::listening();
  setenv("https_proxy", ("http://" + proxy.address()).c_str(), 1);
  auto through_proxy = std::async([&] { return whoami(url, "ca.pem"); });
  CHECK(has(proxy.accepted().read_until("\r\n"), "CONNECT " + url.substr(url.rfind('/') + 1)));
  CHECK(reason_of(through_proxy.get()) == "unavailable");
  setenv("no_proxy", "127.0.0.1", 1);
  CHECK(reason_of(whoami(url, "ca.pem")) == "success");
  unsetenv("https_proxy");
  unsetenv("no_proxy");
}

TEST_CASE_METHOD(Running, "Plain HTTP stays on loopback, and goes through no proxy") {
  start();
  const std::string port = url.substr(url.rfind(':'));
  CHECK(has(why(Client({"http://0.0.0.0" + port}, std::nullopt).info()), "unencrypted"));
  CHECK(has(why(Client({"127.0.0.1" + port}, std::nullopt).info()), "not the URL"));
  CHECK(reason_of(http::Server::listen({"0.0.0.0:0"})) == "forbidden");
  CHECK(reason_of(http::Server::listen({"127.0.0.1"})) == "invalid");
  CHECK(reason_of(http::Server::listen({"127.0.0.1" + port})) == "unavailable");

  const Socket proxy = Socket::listening();
  setenv("http_proxy", ("http://" + proxy.address()).c_str(), 1);
  CHECK(reason_of(Client({"http://localhost" + port + "/"}, std::nullopt).info()) == "success");
  unsetenv("http_proxy");
}

TEST_CASE("An answer that is cut, missing or not a ledger's is an error of the right kind") {
  const auto [answer, expected] = GENERATE(table<std::string, std::string>({
      {"HTTP/1.1 200 OK\r\nContent-Length: 99\r\n\r\n{", "unavailable"},
      {"HTTP/1.1 502 Bad Gateway\r\nContent-Length: 2\r\n\r\nno", "unavailable"},
      {"HTTP/1.1 200 OK\r\nContent-Length: 6\r\n\r\n<html>", "invalid"},
      {"", "unavailable"},
  }));
  const Socket impostor = Socket::listening();
  auto asked = std::async([&] { return Client({"http://" + impostor.address()}, {}).info(); });
  {
    const Socket peer = impostor.accepted();
    CHECK(has(peer.read_until("\r\n\r\n"), "GET /v1/info"));
    peer.write(answer);
  }
  CHECK(reason_of(asked.get()) == expected);
}

TEST_CASE("A silently dead connection times out") {
  const Socket silent = Socket::listening();
  http::Client client({.base_url = "http://" + silent.address(), .silence_max = 1s});
  CHECK(has(why(client.send({"GET", "/"})), "too slow"));
}

TEST_CASE_METHOD(Running, "A request past a limit is refused before its body has come") {
  start({.large_bodies_bytes_max = limits::mib});
  const auto status_for = [&](const std::string& text) {
    const Socket socket = Socket::to(url);
    socket.write(text);
    const std::string answer = socket.read_until();
    CHECK(has(answer, "application/problem+json"));
    return answer.substr(9, 3);
  };
  const auto posting = [&](const std::string& name, std::size_t bytes) {
    return head_for(call("POST", "/v1/jobs"), name, fmt::format("Content-Length: {}\r\n", bytes));
  };
  CHECK(status_for(posting("stranger", 1'000'000)) == "401");
  CHECK(status_for(posting("hilltop", 1'000'000)) == "403");
  CHECK(status_for(posting("acme", limits::posting_body_bytes + 1)) == "413");
  CHECK(status_for(posting("acme", limits::mib + 1)) == "503");
  CHECK(
      status_for(head_for(call("POST", "/v1/credits"), "admin", "Transfer-Encoding: chunked\r\n") +
                 "4001\r\nx") == "413");
  CHECK(status_for("GET /healthz HTTP/1.1\r\nContent-Length: 1\r\n\r\n") == "413");
  CHECK(status_for("GET /healthz HTTP/1.1\r\nX: " + std::string(20'000, 'x')) == "431");
  CHECK(status_for("GET /%zz HTTP/1.1\r\nConnection: close\r\n\r\n") == "400");
  CHECK(status_for("DELETE /v1/jobs HTTP/1.1\r\nConnection: close\r\n\r\n") == "405");
  CHECK(status_for("\x01\x02 hello\r\n\r\n") == "400");
  CHECK(reason_of(client("acme").post({std::string(limits::posting_body_bytes, 'x')})) ==
        "too_large");
}

TEST_CASE_METHOD(Running, "A client that stalls is dropped") {
  start({.patience = 500ms});
  const std::string stalled = GENERATE(as<std::string>(), "header", "body");
  const std::string text =
      stalled == "header" ? "GET /heal"
                          : head_for(call("POST", "/v1/jobs"), "acme", "Content-Length: 10\r\n");
  const Socket socket = Socket::to(url);
  socket.write(text);
  CHECK(socket.read_until() == "<closed>");
}

TEST_CASE_METHOD(Running, "At the connection limit the longest idle one makes room") {
  const bool of_address = GENERATE(false, true);
  start({.connections_max = of_address ? 9U : 2U,
         .connections_per_address_max = of_address ? 2U : 9U,
         .patience = 1h});
  const Socket oldest = Socket::to(url);
  const Socket newer = Socket::to(url);
  CHECK(reason_of(client("acme").balance()) == "success");
  CHECK(oldest.read_until() == "<closed>");
  newer.write("GET /healthz HTTP/1.1\r\n\r\n");
  CHECK(has(newer.read_until("}"), "200 OK"));
}

TEST_CASE_METHOD(Running, "A party's slow calls use up its own share of the server, and no more") {
  const std::size_t bytes = GENERATE(std::size_t{10}, limits::mib);
  start({.calls_per_client_max = bytes == 10 ? 1U : 9U,
         .large_bodies_per_client_bytes_max = limits::mib,
         .patience = 1h});
  const auto stalled = [&](const std::string& name) {
    const std::string text =
        head_for(call("POST", "/v1/jobs"), name, fmt::format("Content-Length: {}\r\n", bytes));
    Socket socket = Socket::to(url);
    socket.write(text);
    ok(client("hilltop").balance());  // By its answer the server has read the head.
    return socket;
  };
  const Socket first = stalled("acme");
  CHECK(has(stalled("acme").read_until(), "429"));
  const Socket others = stalled("bolt");
  others.write(std::string(bytes, ' '));
  CHECK(has(others.read_until("}"), "not the one that was signed"));
}

TEST_CASE_METHOD(Running,
                 "A party that calls too often is refused until time has passed, and alone") {
  calls_per_second = 1;
  start();
  Client flooding = client("acme");
  for (Seconds used{}; used < limits::call_burst; ++used) ok(flooding.balance());
  CHECK(has(why(flooding.balance()), "1 calls a second"));
  CHECK(reason_of(flooding.balance()) == "unavailable");
  ok(client("bolt").balance());
  clock.advance(1s);
  ok(flooding.balance());
}

TEST_CASE_METHOD(Running, "A call goes before most of the flood that was there first") {
  start();
  const auto posting = [&](const std::string& tenant, int number) {
    JobRequest asked = request(std::to_string(number));
    asked.tenant = tenant;
    const std::string body = to_json(Posting{sign_request(asked, key_of(tenant))});
    return head_for(call("POST", "/v1/jobs", body), tenant,
                    fmt::format("Content-Length: {}\r\n", body.size())) +
           body;
  };
  constexpr int flood = 200;
  ok(client("admin").credit("acme", units(10L * flood), "more"));
  std::vector<std::pair<Socket, std::string>> calls;
  for (int number = 0; number <= flood; ++number)
    calls.emplace_back(Socket::to(url), posting(number < flood ? "acme" : "bolt", number));
  ok(client("hilltop").balance());

  std::promise<void> written;
  server->soon([all = written.get_future().share()] { all.wait(); });
  for (const auto& [socket, text] : calls) socket.write(text);
  written.set_value();
  for (const auto& [socket, text] : calls) CHECK(has(socket.read_until("\r\n"), "200"));
  CHECK(std::stoi(ok(client("bolt").jobs("")).items.at(0).id) < flood);
}

}  // namespace spillway::ledger
// NOLINTEND(concurrency-mt-unsafe,bugprone-command-processor)
