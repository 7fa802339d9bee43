// spillwayd: wires the engine to the real ledger, Slurm and file system, and runs it.
#include <CLI/App.hpp>
#include <CLI/Config.hpp>
#include <CLI/Formatter.hpp>
#include <csignal>
#include <future>

#include "adapters/http/client.hpp"
#include "adapters/log/log.hpp"
#include "adapters/slurm/scheduler.hpp"
#include "adapters/workspace/workspace.hpp"
#include "daemon/admin/socket.hpp"
#include "daemon/courier.hpp"
#include "daemon/engine.hpp"
#include "daemon/startup.hpp"
#include "ledger/client/market.hpp"

namespace spillway {
namespace {

constexpr Seconds status_patience{3};

// Waits for SIGTERM or SIGINT on a thread of its own. Make it before any other thread, so that they
// all inherit the blocked signals.
class StopSignal {
 public:
  StopSignal(Loop& loop, bool& stop) {
    sigemptyset(&signals_);
    sigaddset(&signals_, SIGTERM);
    sigaddset(&signals_, SIGINT);
    pthread_sigmask(SIG_BLOCK, &signals_, nullptr);
    thread_ = std::jthread([&] {
      int number = 0;
      sigwait(&signals_, &number);
      loop.post([&] { stop = true; });
    });
  }
  ~StopSignal() { kill(getpid(), SIGTERM); }

 private:
  sigset_t signals_{};
  std::jthread thread_;
};

void run_courier(const std::stop_token& stop, const Started& started,
                 const ledger::Endpoint& endpoint) {
  Loop loop;
  const std::stop_callback wake{stop, [&] { loop.post([] {}); }};
  const SystemClock clock;
  const auto source = ledger::make_errand_source(loop, endpoint, started.site.key);
  const auto keeper = make_file_keeper(loop, *started.launcher);
  Courier courier{started.site, clock, *source, *keeper};
  while (!stop.stop_requested()) loop.run_ready(courier.step());
}

Result<SiteStatus> status_from_loop(Loop& loop, Engine& engine) {
  const auto answer = std::make_shared<std::promise<Result<SiteStatus>>>();
  auto future = answer->get_future();
  loop.post([answer, &engine] { answer->set_value(engine.status()); });
  if (future.wait_for(status_patience) == std::future_status::ready) return future.get();
  return fail(Reason::unavailable, "spillwayd is stalled", "check the disk under its state folder");
}

Result<void> run(const std::string& config_path) {
  auto started = start_up(config_path);
  if (!started) return fail(started.error());
  const Config& config = started->site.config;
  const ledger::Endpoint endpoint{config.ledger.url, config.ledger.ca_file};
  if (auto usable = http::check_url(endpoint.url); !usable) {
    return fail(Reason::invalid, "[ledger] url: " + usable.error().cause, usable.error().fix);
  }
  auto journal = Journal::open(Journal::path_in(config.site.state_dir));
  if (!journal) return fail(journal.error());

  // A closed log pipe or a file size limit must show as an error, not end the process.
  for (const int number : {SIGPIPE, SIGXFSZ, SIGHUP}) std::signal(number, SIG_IGN);
  Loop loop;
  bool stop = false;
  const StopSignal stop_signal{loop, stop};
  const SystemClock clock;
  const auto scheduler = make_slurm_scheduler(loop, *started->launcher);
  const auto workspace = make_workspace(loop, *started->launcher);
  const auto market = ledger::make_market(loop, endpoint, started->site.key);
  const auto engine = Engine::start(started->site, {.clock = clock,
                                                    .journal = *journal,
                                                    .scheduler = *scheduler,
                                                    .workspace = *workspace,
                                                    .markets = {{"ledger", market.get()}},
                                                    .random_token = [] { return random_hex(8); }});
  if (!engine) return fail(engine.error());
  const auto admin = AdminServer::start(
      config.site.state_dir, {.status = [&] { return status_from_loop(loop, **engine); }});
  if (!admin) return fail(admin.error());
  const std::jthread courier{run_courier, std::cref(*started), endpoint};

  log::info("spillwayd {} serves site {} for {} tenant(s)", SPILLWAY_VERSION, config.site.name,
            config.tenants.size());
  while (!stop) {
    if (!started->launcher->alive()) {
      return fail(Reason::unavailable, "the launcher process has ended",
                  "start spillwayd again; no job is lost");
    }
    loop.run_ready((*engine)->step());
  }
  (*engine)->save();
  log::info("stopping; jobs in Slurm go on, and are picked up at the next start");
  return {};
}

}  // namespace
}  // namespace spillway

int main(int argc, char** argv) try {
  CLI::App app{"Takes jobs from a ledger, runs them on this site's Slurm and signs their usage.",
               "spillwayd"};
  std::string config_path;
  app.add_option("--config", config_path, "The site's settings")->required()->type_name("FILE");
  app.set_version_flag("--version", "spillwayd " SPILLWAY_VERSION);
  app.footer("Example:\n  spillwayd --config /etc/spillway/spillwayd.toml");
  CLI11_PARSE(app, argc, argv);

  const auto done = spillway::run(config_path);
  if (!done) spillway::log::error("{}", to_string(done.error()));
  return done ? EXIT_SUCCESS : EXIT_FAILURE;
} catch (const std::exception& exception) {
  spillway::log::error("{}", exception.what());
  return EXIT_FAILURE;
}
