// spillwayd: wires the engine to the real ledger, Slurm and file system, and runs it.
#include <systemd/sd-daemon.h>

#include <CLI/App.hpp>
#include <CLI/Config.hpp>
#include <CLI/Formatter.hpp>
#include <csignal>

#include "adapters/log/log.hpp"
#include "adapters/loop/memory.hpp"
#include "adapters/slurm/scheduler.hpp"
#include "adapters/workspace/workspace.hpp"
#include "daemon/admin/metrics.hpp"
#include "daemon/admin/socket.hpp"
#include "daemon/inside/job_calls.hpp"
#include "daemon/process/engine_proxy.hpp"
#include "daemon/process/markets.hpp"
#include "ledger/client/market.hpp"

namespace spillway {
namespace {

constexpr Seconds watchdog_interval{1};

// Call it before any thread exists, so that they all inherit the blocked signals.
sigset_t block_signals() {
  // A closed log pipe or a file size limit must show as an error, not end the process.
  for (const int number : {SIGPIPE, SIGXFSZ}) std::signal(number, SIG_IGN);
  sigset_t signals{};
  sigemptyset(&signals);
  for (const int number : {SIGTERM, SIGINT, SIGHUP}) sigaddset(&signals, number);
  pthread_sigmask(SIG_BLOCK, &signals, nullptr);
  std::signal(SIGHUP, SIG_DFL);
  return signals;
}

void take_signals(const std::stop_token& done, sigset_t signals, Loop& loop, EngineProxy& proxy,
                  bool& stop) {
  const std::stop_callback wake{done, [] { kill(getpid(), SIGTERM); }};
  for (int number = 0; sigwait(&signals, &number) == 0 && number == SIGHUP;) {
    std::ignore = proxy.answer({.verb = Verb::reload, .by = "SIGHUP"});
  }
  loop.post([&] { stop = true; });
}

StreamPorts stream_ports(const Started& started, const ledger::Endpoint& endpoint) {
  const auto step = [&](const std::string& user, std::size_t slot, const LiveRun& run) {
    return start_step(*started.launcher, user, slot, run.id, run.host);
  };
  const auto join = [endpoint, key = started.site.key](
                        const std::string& job,
                        const std::string& name) -> Result<StreamPorts::Carry> {
    auto carrier = ledger::Client{endpoint, key}.join_stream(job, name);
    if (!carrier) return fail(carrier.error());
    return [joined = std::move(*carrier)](int socket, const std::atomic<bool>& abort) {
      joined->carry(socket, &abort);
    };
  };
  return {step, join};
}

void serve_tenants(const std::stop_token& stop, const Started& started, EngineProxy& proxy,
                   const std::function<std::shared_ptr<const Site>()>& site) {
  const ledger::Endpoint endpoint = ledger_endpoint(site()->config);
  if (endpoint.url.empty()) return;  // Their calls travel only through a ledger.
  Loop loop;
  const std::stop_callback wake{stop, [&] { loop.post([] {}); }};
  const SystemClock clock;
  const auto source = ledger::make_file_call_source(loop, endpoint, started.site.key);
  const auto tenant_files = make_tenant_files(loop, *started.launcher);
  const auto scheduler = make_slurm_scheduler(loop, *started.launcher);
  JobCalls job_calls{{site, std::bind_front(&EngineProxy::access_to, &proxy),
                      std::bind_front(&EngineProxy::audit, &proxy)},
                     loop,
                     clock,
                     *scheduler,
                     stream_ports(started, endpoint)};
  FileService file_service{{site, std::bind_front(&EngineProxy::lease, &proxy),
                            std::bind_front(&EngineProxy::author_of, &proxy)},
                           clock,
                           *source,
                           *tenant_files,
                           std::bind_front(&JobCalls::run, &job_calls)};
  while (!stop.stop_requested()) {
    job_calls.review();
    loop.run_ready(file_service.step());
  }
}

// The settings in force, for the file service's and the chain's threads.
class SharedSite {
 public:
  void pin(const Site& site) {
    const std::scoped_lock lock(mutex_);
    site_ = std::make_shared<const Site>(site);
  }
  std::shared_ptr<const Site> read() {
    const std::scoped_lock lock(mutex_);
    return site_;
  }

 private:
  std::mutex mutex_;
  std::shared_ptr<const Site> site_;
};

// A ledger shows a new journal that it has had an earlier one. The chain's book may be as new as
// the journal, so whatever it first offers may be running already.
Result<void> doubt_new_history(Journal& journal) {
  return journal.write([&]() -> Result<void> {
    MarketRow row = journal.market(chain_market);
    row.history_lost = true;
    if (row.id.empty()) journal.save_market(chain_market, row);
    return {};
  });
}

Result<void> run(const std::string& config_path) {
  tune_allocator();
  std::signal(SIGHUP, SIG_IGN);  // Until it can be acted on.
  auto started = start_up(config_path);
  if (!started) return fail(started.error());
  const Config& config = started->site.config;
  auto journal = Journal::open(Journal::path_in(config.site.state_dir));
  if (!journal) return fail(journal.error());
  if (auto noted = config.chain ? doubt_new_history(*journal) : Result<void>{}; !noted)
    return noted;

  const sigset_t signals = block_signals();
  Loop loop;
  SharedSite shared_site;
  shared_site.pin(started->site);  // The chain's thread starts before the engine.
  const SystemClock clock;
  const auto scheduler = make_slurm_scheduler(loop, *started->launcher);
  const auto workspace = make_workspace(loop, *started->launcher);
  const auto markets = open_markets(loop, *started, [&] { return shared_site.read(); });
  if (!markets) return fail(markets.error());
  std::map<std::string, Market*> market_ports;
  for (const auto& [name, market] : *markets) market_ports[name] = market.get();
  const auto engine =
      Engine::start(started->site, {.clock = clock,
                                    .journal = *journal,
                                    .scheduler = *scheduler,
                                    .workspace = *workspace,
                                    .markets = market_ports,
                                    .random_token = [] { return random_hex(8); },
                                    .announce = [&](const Site& site) { shared_site.pin(site); }});
  if (!engine) return fail(engine.error());
  bool stop = false;
  EngineProxy proxy{loop, **engine, *started};
  const auto ask = [&](const AdminCommand& command) { return proxy.answer(command); };
  const auto admin = AdminServer::start(config.site.state_dir, ask);
  if (!admin) return fail(admin.error());
  const auto port =
      metrics::Port::open(config.metrics.listen, "[metrics] listen", metrics_pages(ask));
  if (!port) return fail(port.error());
  const std::jthread signal_taker{take_signals, signals, std::ref(loop), std::ref(proxy),
                                  std::ref(stop)};
  const std::jthread tenants_service{serve_tenants, std::cref(*started), std::ref(proxy),
                                     [&] { return shared_site.read(); }};

  log::info("spillwayd {} serves site {} for {} tenant(s)", SPILLWAY_VERSION, config.site.name,
            config.tenants.size());
  sd_notify(0, "READY=1");
  for (Ticks notice_at{}; !stop;) {
    if (clock.ticks() >= notice_at) {
      sd_notify(0, "WATCHDOG=1");
      notice_at = clock.ticks() + watchdog_interval;
    }
    if (!started->launcher->alive()) {
      return fail(Reason::unavailable, "the launcher process has ended",
                  "start spillwayd again; no job is lost");
    }
    loop.run_ready((*engine)->step());
  }
  sd_notify(0, "STOPPING=1");
  (*engine)->save();
  log::info("stopping; jobs in Slurm go on, and are picked up at the next start");
  return {};
}

}  // namespace
}  // namespace spillway

int main(int argc, char** argv) try {
  CLI::App app{"Takes jobs from a market, runs them on this site's Slurm and signs their usage.",
               "spillwayd"};
  std::string config_path = spillway::usual_config_path;
  app.add_option("--config", config_path, "The site's settings")
      ->capture_default_str()
      ->type_name("FILE");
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
