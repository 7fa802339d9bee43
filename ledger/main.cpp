// spillway-ledger: the standalone market.
#include <sys/resource.h>
#include <sys/stat.h>
#include <systemd/sd-daemon.h>

#include <CLI/CLI.hpp>
#include <csignal>
#include <iostream>

#include "adapters/files/files.hpp"
#include "adapters/log/log.hpp"
#include "adapters/loop/loop.hpp"
#include "adapters/loop/memory.hpp"
#include "adapters/metrics/port.hpp"
#include "core/base/text.hpp"
#include "ledger/copy/postgres_books.hpp"
#include "ledger/postgres_store/postgres_store.hpp"
#include "ledger/server/front.hpp"
#include "ledger/sqlite_store/sqlite_store.hpp"

namespace spillway::ledger {
namespace {

struct Options {
  std::string data;
  std::string database;
  std::string metrics;
  std::string admin_key_file;
  std::string currency;
  std::string site_timeout = "7d";
  std::int64_t calls_per_second = limits::calls_per_second;
  std::int64_t tenant_bytes = limits::tenant_bytes;
  http::ServerOptions server;
  mail::Server mail;
  std::string mail_login_file;
  std::optional<std::string> backup;
  std::optional<std::string> restore;
  std::optional<std::string> move_to;
};

void declare(CLI::App& app, Options& options) {
  const auto option = [&](const char* name, const char* type, auto& value, const char* help) {
    return app.add_option(name, value, help)->type_name(type);
  };
  auto* data = option("--data", "DIR", options.data, "The folder of the books; made if missing");
  auto* database = option("--database", "URL", options.database,
                          "Keep them in PostgreSQL instead: postgresql://USER@HOST/DATABASE");
  auto* listen = option("--listen", "HOST:PORT", options.server.listen,
                        "Where to serve; port 0 takes a free one");
  auto* admin_key = option("--admin-key", "FILE.pub", options.admin_key_file,
                           "The public key that may add parties and credit");
  option("--currency", "CODE", options.currency, "Of new books (default USD); it never changes");
  auto* certificate =
      option("--tls-cert", "FILE", options.server.tls_certificate_file, "A PEM certificate chain");
  auto* key = option("--tls-key", "FILE", options.server.tls_key_file, "Its PEM private key");
  app.add_flag("--behind-tls-proxy", options.server.plain_beyond_loopback,
               "Allow plain HTTP beyond loopback, for a proxy that adds TLS");
  option(
      "--site-timeout", "TIME", options.site_timeout,
      "End a job whose site is silent, or confirms no cancel or expiry, for so long (default 7d)");
  option("--tenant-storage", "SIZE", options.tenant_bytes,
         "Of one tenant's scripts and logs (default 4GiB)")
      ->transform(CLI::AsSizeValue(false))
      ->check(CLI::Range(std::int64_t{limits::mib}, std::int64_t{1} << 50));
  option("--calls-per-second", "COUNT", options.calls_per_second,
         "Of each party, over time (default 1000)")
      ->check(CLI::Range(1, 1'000'000));
  option("--metrics", "HOST:PORT", options.metrics, "Where to serve Prometheus, with no login");
  auto* smtp = option("--smtp", "URL", options.mail.url,
                      "The mail server, as smtp://HOST:PORT or smtps://HOST:PORT");
  smtp->needs(
      option("--mail-from", "ADDRESS", options.mail.from, "The sender of its mail")->needs(smtp));
  option("--smtp-login", "FILE", options.mail_login_file,
         "A file with a user's name on one line and the password on the next")
      ->needs(smtp);
  option("--smtp-ca", "FILE", options.mail.ca_file, "The mail server's private CA")->needs(smtp);
  auto* backup = option("--backup", "FILE", options.backup,
                        "Copy the books to a new file and exit; the ledger may be running");
  auto* restore = option("--restore", "FILE", options.restore,
                         "Replace the books with a backup and exit; the ledger must be stopped");
  option("--move-to", "URL", options.move_to,
         "Move the books of --data to PostgreSQL and exit; the ledger must be stopped")
      ->needs(data)
      ->excludes(database)
      ->excludes(listen)
      ->excludes(backup)
      ->excludes(restore);
  listen->needs(admin_key)->excludes(backup)->excludes(restore);
  backup->excludes(restore);
  certificate->needs(key);
  key->needs(certificate);
  app.set_version_flag("--version", "spillway-ledger " SPILLWAY_VERSION);
  app.footer(
      "Examples:\n"
      "  spillway key new admin.key\n"
      "  spillway-ledger --data ./market --listen 127.0.0.1:7420 --admin-key admin.key.pub\n"
      "  spillway-ledger --data ./market --backup monday.db\n"
      "  spillway-ledger --data ./market --move-to postgresql://spillway@db1,db2/market");
}

Result<Settings> settings_from(const Options& options) {
  const auto admin_key = read_public_key(credential_or(options.admin_key_file));
  if (!admin_key) return fail(admin_key.error());
  const auto timeout = parse_duration(options.site_timeout);
  if (!timeout) return fail(timeout.error());
  if (*timeout == Seconds{}) {
    return fail(Reason::invalid, "a site timeout of zero would end every job", "try 7d");
  }
  return Settings{.admin_key = *admin_key,
                  .currency = options.currency,
                  .site_timeout = *timeout,
                  .tenant_bytes = options.tenant_bytes,
                  .sends_mail = !options.mail.url.empty()};
}

// No message shows what the login's file holds.
Result<mail::Server> mail_server_from(const Options& options) {
  mail::Server server = options.mail;
  if (server.url.empty()) return server;
  if (auto sound = mail::check_server(server); !sound) return fail(sound.error());
  const auto from = plain_address(server.from);
  if (!from) return fail(from.error());
  server.from = *from;
  if (options.mail_login_file.empty()) return server;
  const auto text = read_file(credential_or(options.mail_login_file), limits::key_file_bytes);
  if (!text) return fail(text.error());
  auto lines = split_at(without_bom(*text), '\n');
  std::erase_if(lines, [](std::string_view line) { return trimmed(line).empty(); });
  if (lines.size() != 2 || text->contains('\0')) {
    return fail(Reason::invalid, options.mail_login_file + " is not a login",
                "save it as UTF-8, with the user's name on one line and the password on the next");
  }
  server.user = trimmed(lines[0]);
  server.password = trimmed(lines[1]);
  return server;
}

// The usual soft limit is below our limit on connections.
void allow_many_connections() {
  rlimit files{};
  if (getrlimit(RLIMIT_NOFILE, &files) != 0) return;
  files.rlim_cur = files.rlim_max;
  setrlimit(RLIMIT_NOFILE, &files);
}

// Asked on the port's thread, and answered on the server's.
Result<std::string> metrics_of(Front& front, http::Server& server) {
  const auto answer = std::make_shared<std::promise<std::string>>();
  auto text = answer->get_future();
  server.soon([answer, &front] { answer->set_value(front.metrics()); });
  if (text.wait_for(Seconds{5}) == std::future_status::ready) return text.get();
  return fail(Reason::unavailable, "the ledger is stuck");
}

Result<void> serve(const Options& options, const Front::Options& service, Place& place,
                   const Clock& clock) {
  auto server = http::Server::listen(options.server);
  if (!server && server.error().reason == Reason::forbidden) {
    server.error().fix = "add --tls-cert and --tls-key, or --behind-tls-proxy if a proxy adds TLS";
  }
  if (!server) return fail(server.error());
  (*server)->stop_on_signals();
  (*server)->renew_certificate_on_signal([](const Result<void>& renewed) {
    renewed ? log::info("read the certificate again")
            : log::error("the old certificate stays: {}", to_string(renewed.error()));
  });
  allow_many_connections();
  Front front{place, clock, **server, service};
  const auto port = metrics::Port::open(options.metrics, "--metrics",
                                        {{"metrics", [&] { return metrics_of(front, **server); }}});
  if (!port) return fail(port.error());
  if (auto started = front.start(); !started) return started;
  sd_notify(0, "READY=1");
  (*server)->every(Seconds{5}, [] { sd_notify(0, "WATCHDOG=1"); });
  (*server)->run(front);
  log::info("stopped");
  return {};
}

Result<void> serve(const Options& options) {
  const auto settings = settings_from(options);
  if (!settings) return fail(settings.error());
  const auto mail_server = mail_server_from(options);
  if (!mail_server) return fail(mail_server.error());
  const Front::Options service{*settings, *mail_server, options.calls_per_second};
  const SystemClock clock;
  if (options.database.empty()) {
    const auto lock = lock_folder(options.data);
    if (!lock) return fail(lock.error());
    SqlitePlace place{options.data};
    return serve(options, service, place, clock);
  }
  PostgresPlace place{options.database, clock, [&](Store& store) {
                        log::warn(
                            "a standby has been promoted, so job ids are skipped; unless it was "
                            "synchronous to the end, go on as after a restore");
                        return skip_lost_ids(store, std::nullopt, clock.now());
                      }};
  return serve(options, service, place, clock);
}

Result<void> restore_books(const Options& options, const std::string& file) {
  const Timestamp now = SystemClock{}.now();
  const auto adjust = [&](Store& backup, Store* replaced) {
    return skip_lost_ids(backup, replaced ? highest_lost_id(backup, *replaced) : std::nullopt, now);
  };
  const auto aside = options.database.empty() ? restore(options.data, file, adjust)
                                              : restore_postgres(options.database, file, now);
  if (!aside) return fail(aside.error());
  fmt::print("Restored the books from {}\n", printable(file));
  if (!aside->empty()) fmt::print("The replaced database is in {}\n", printable(*aside));
  fmt::print(
      "Start the ledger: the sites hand back the jobs that it lacks, and report them again.\n"
      "Then repeat the payments, new parties and revocations of the lost time.\n");
  return {};
}

Result<void> move_books(const std::string& folder, const std::string& url) {
  const auto proof = move_to_postgres(folder, url, SystemClock{}.now());
  if (!proof) return fail(proof.error());
  for (const auto& [table, rows] : proof->tables)
    fmt::print("{:>12} rows agree in {}\n", rows, table);
  fmt::print(
      "The books balance in both, with {} {} paid in and {} held for open jobs.\n"
      "Start the ledger with --database. The old books stay in {}.moved\n",
      to_string(proof->trial.deposits), proof->trial.currency, to_string(proof->trial.tenants_held),
      printable(database_in(folder)));
  return {};
}

Result<void> run(const Options& options) {
  if (options.data.empty() && options.database.empty())
    return fail(Reason::invalid, "no books are named", "give --data DIR, or --database URL");
  if (const std::string url = options.move_to.value_or(options.database);
      options.move_to || !url.empty()) {
    if (auto sound = postgres::check_url(url); !sound) return sound;
  }
  if (options.move_to) return move_books(options.data, *options.move_to);
  if (!options.data.empty() && !options.restore) {
    if (auto here = check_folder(options.data, !options.database.empty()); !here) return here;
  }
  if (options.backup) {
    auto done = options.database.empty() ? back_up(options.data, *options.backup)
                                         : back_up_postgres(options.database, *options.backup);
    if (done) fmt::print("Backed up the books to {}\n", printable(*options.backup));
    return done;
  }
  if (options.restore) return restore_books(options, *options.restore);
  if (options.server.listen.empty()) {
    return fail(Reason::invalid, "there is nothing to do",
                "give --listen and --admin-key, or --backup, --restore or --move-to");
  }
  return serve(options);
}

}  // namespace
}  // namespace spillway::ledger

int main(int argc, char** argv) try {
  using namespace spillway;
  CLI::App app{"Spillway's standalone ledger: a market with escrow and double-entry books.",
               "spillway-ledger"};
  ledger::Options options;
  ledger::declare(app, options);
  CLI11_PARSE(app, argc, argv);

  umask(077);
  tune_allocator();
  // A closed log pipe and a limit on file size are errors of one write, not ends of the process.
  std::signal(SIGPIPE, SIG_IGN);
  std::signal(SIGXFSZ, SIG_IGN);
  const auto done = ledger::run(options);
  if (!done) fmt::print(stderr, "spillway-ledger: {}\n", printable(to_string(done.error())));
  return done ? 0 : 1;
} catch (const std::exception& problem) {
  std::cerr << "spillway-ledger: " << problem.what() << '\n';
  return 1;
}
