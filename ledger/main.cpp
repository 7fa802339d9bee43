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
#include "core/base/text.hpp"
#include "ledger/server/mail_sender.hpp"
#include "ledger/server/service.hpp"
#include "ledger/sqlite_store/sqlite_store.hpp"

namespace spillway::ledger {
namespace {

struct Options {
  std::string data;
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
};

void declare(CLI::App& app, Options& options) {
  const auto option = [&](const char* name, const char* type, auto& value, const char* help) {
    return app.add_option(name, value, help)->type_name(type);
  };
  option("--data", "DIR", options.data, "The folder of the books; made if missing")->required();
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
  listen->needs(admin_key)->excludes(backup)->excludes(restore);
  backup->excludes(restore);
  certificate->needs(key);
  key->needs(certificate);
  app.set_version_flag("--version", "spillway-ledger " SPILLWAY_VERSION);
  app.footer(
      "Examples:\n"
      "  spillway key new admin.key\n"
      "  spillway-ledger --data ./market --listen 127.0.0.1:7420 --admin-key admin.key.pub\n"
      "  spillway-ledger --data ./market --backup monday.db");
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

Result<void> serve(const Options& options) {
  const auto settings = settings_from(options);
  if (!settings) return fail(settings.error());
  const auto mail_server = mail_server_from(options);
  if (!mail_server) return fail(mail_server.error());
  const auto lock = lock_folder(options.data);
  if (!lock) return fail(lock.error());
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
  auto database = sqlite::Database::open(database_in(options.data), schema());
  if (!database) return fail(database.error());
  SqliteStore store{*database};
  const SystemClock clock;
  auto books = Books::open(store, clock, *settings);
  if (!books) return fail(books.error());

  allow_many_connections();
  Service service(*books, clock, **server, options.calls_per_second);
  MailSender mail_sender(*books, clock, *mail_server);
  if (settings->sends_mail) (*server)->every(Millis{250}, [&] { mail_sender.tick(); });
  log::info("ledger {} in {} is listening on {}", books->id(), books->currency(), (*server)->url());
  sd_notify(0, "READY=1");
  (*server)->every(Seconds{5}, [] { sd_notify(0, "WATCHDOG=1"); });
  (*server)->run(service);
  log::info("stopped");
  return {};
}

Result<void> run(const Options& options) {
  if (options.backup) {
    auto done = back_up(options.data, *options.backup);
    if (done) fmt::print("Backed up the books to {}\n", printable(*options.backup));
    return done;
  }
  if (options.restore) {
    const auto aside = restore(options.data, *options.restore, [](Store& backup, Store* replaced) {
      return skip_lost_ids(backup, replaced ? highest_lost_id(backup, *replaced) : std::nullopt,
                           SystemClock{}.now());
    });
    if (!aside) return fail(aside.error());
    fmt::print("Restored the books from {}\n", printable(*options.restore));
    if (!aside->empty()) fmt::print("The replaced database is in {}\n", printable(*aside));
    fmt::print(
        "Start the ledger: the sites hand back the jobs that it lacks, and report them again.\n"
        "Then repeat the payments, new parties and revocations of the lost time.\n");
    return {};
  }
  if (options.server.listen.empty()) {
    return fail(Reason::invalid, "there is nothing to do",
                "give --listen and --admin-key, or --backup, or --restore");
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
