// A real ledger with 90 days of made-up jobs, all put in through its API. No Slurm takes part.
import { existsSync, readdirSync, renameSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { keys, Ledger, newKey, offering, sign, timeIn } from "../node/ledger.mjs";
import { Site, statusOf } from "./site.mjs";

const days = 90;
const jobsPerBatch = 64; // Three reports each, and a batch holds 256.
const tenants = ["acme", "acme", "acme", "acme", "acme", "zenith", "zenith", "orbit", "kestrel"];
const prices = { cpu_hour: "0.04", memory_gib_hour: "0", gpu_hour: { a100: "1.5", t4: "0.4" } };
const kinds = [
  { partition: "a100", name: "finetune", project: "vision", cpus: 8, gpus: 2 },
  { partition: "t4", name: "embed", project: "search", cpus: 4, gpus: 2 },
  { partition: "t4", name: "evaluate", project: "vision", cpus: 4, gpus: 1 },
  { partition: "batch", name: "align-reads", project: "genomes", cpus: 32, gpus: 0 },
  { partition: "batch", name: "mesh", project: "turbine", cpus: 16, gpus: 0 },
];
const partitions = ["batch", "a100", "t4"].map((name) => ({
  ...offering.partitions[0],
  name,
  default: name === "batch",
  prices,
  max_minutes: 1440,
  shapes: [
    {
      count: 8,
      cpus: 64,
      core_cpus: 1,
      memory_mib: 262_144,
      features: [],
      gpus: name === "batch" ? {} : { [name]: 4 },
    },
  ],
}));

for (const name of tenants) keys[name] ??= newKey();

export class Market extends Ledger {
  #seed = 1;
  #posted = 0;
  #site = new Site(this, "site");
  #known = { until: 0 };

  #random(below) {
    this.#seed = (this.#seed * 48_271) % 2_147_483_647;
    return this.#seed % below;
  }

  // A call's uptime may be a minute old, and asking each time would double the calls.
  async info() {
    if (Date.now() > this.#known.until) {
      this.#known = { info: await super.info(), until: Date.now() + 10_000 };
    }
    return this.#known.info;
  }

  #setClock(offset) {
    const file = join(this.folder, "clock");
    writeFileSync(`${file}.new`, `${offset < 0 ? "" : "+"}${offset}\n`);
    renameSync(`${file}.new`, file);
    return file;
  }

  async #open(credit) {
    const libraries = readdirSync("/usr/lib").map(
      (each) => `/usr/lib/${each}/faketime/libfaketimeMT.so.1`,
    );
    this.env = {
      LD_PRELOAD: libraries.find(existsSync),
      FAKETIME_TIMESTAMP_FILE: this.#setClock(-days * 86_400),
      FAKETIME_NO_CACHE: "1",
      FAKETIME_DONT_FAKE_MONOTONIC: "1",
    };
    await this.start();
    await this.call("admin", "POST", "/v1/parties", {
      role: "site",
      name: "hilltop",
      key: keys.site.id,
    });
    await this.call("site", "PUT", "/v1/site/offering", { ...offering, partitions });
    for (const name of new Set(tenants)) {
      await this.call("admin", "POST", "/v1/parties", { role: "tenant", name, key: keys[name].id });
      await this.call("admin", "POST", "/v1/credits", {
        tenant: name,
        amount: String(credit),
        reference: name,
      });
    }
  }

  async #post(tenant) {
    const kind = kinds[this.#random(kinds.length)];
    const { partition, project, cpus, gpus } = kind;
    const resources = {
      minutes: 240,
      cpus_per_task: cpus,
      memory: { mib: 2048, per: "cpu" },
      gpus: gpus ? { type: partition, count: gpus, per: "node" } : undefined,
    };
    const name = `${kind.name}-${++this.#posted}`;
    const request = await this.request(name, { name, partition, project, resources });
    const terms = { tenant, prices, ceiling: "20", expires_at: timeIn(this.offset + 86_400) };
    const signed_request = await sign(tenant, "request", { ...request, ...terms });
    return { ...(await this.call(tenant, "POST", "/v1/jobs", { signed_request })), kind };
  }

  #record(job, seconds, start, end) {
    const { cpus, gpus, partition } = job.kind;
    const hourly = cpus * Number(prices.cpu_hour) + gpus * Number(prices.gpu_hour[partition] ?? 0);
    const amount = ((hourly * seconds) / 3600).toFixed(6);
    return this.#site.record(job, {
      ...{ start, end, seconds, prices, amount },
      cpu_seconds: cpus * seconds,
      memory_mib_seconds: 2048 * cpus * seconds,
      gpu_seconds: gpus ? { [partition]: gpus * seconds } : {},
    });
  }

  // The site's reports of a job that gets as far as `state`.
  async #life(job, state) {
    const status = (at, fields) => statusOf(job, at, fields);
    const started_at = timeIn(this.offset + 20);
    if (state === "pending")
      return [
        status(started_at, { state, reason: "waiting for resources", reason_code: "resources" }),
      ];
    const seconds = state === "running" ? 1200 : 600 + this.#random(3 * 3600);
    const ended_at = timeIn(this.offset + 20 + seconds);
    const failure =
      state === "failed"
        ? { exit_code: 1, reason: "exit code 1", reason_code: "exit_code" }
        : { exit_code: 0 };
    return [
      status(started_at, { state: "running", started_at }),
      await this.#record(job, seconds, started_at, ended_at),
      ...(state === "running"
        ? []
        : [status(ended_at, { state, started_at, ended_at, ...failure })]),
    ];
  }

  // `jobs` holds each one's tenant and state.
  async #run(offset, jobs) {
    this.offset = offset;
    this.#setClock(offset);
    while (jobs.length > 0) {
      const parts = [];
      for (const [tenant, state] of jobs.splice(0, jobsPerBatch)) {
        parts.push(...(await this.#life(await this.#post(tenant), state)));
      }
      await this.#site.report(...parts);
    }
  }

  async fill(count) {
    await this.#open(count * 4);
    const open = ["running", "running", "pending"];
    // Busier as time goes by, with quiet weekends.
    const weights = Array.from({ length: days }, (_, day) => {
      const weekday = new Date(timeIn((day + 1 - days) * 86_400)).getUTCDay();
      return (weekday % 6 === 0 ? 1 : 2) * (40 + day + this.#random(50));
    });
    for (let day = 0; day < days; day++) {
      const share = weights[day] / weights.slice(day).reduce((sum, each) => sum + each);
      const jobs = Array.from(
        { length: Math.round(share * (count - open.length - this.#posted)) },
        () => [
          tenants[this.#random(tenants.length)],
          this.#random(12) === 0 ? "failed" : "completed",
        ],
      );
      await this.#run((day + 1 - days) * 86_400 - 4 * 3600, jobs);
    }
    await this.#run(
      -1500,
      open.map((state) => ["acme", state]),
    );
    this.#setClock(0);
  }

  async link(party) {
    return `${this.url}/#login=${(await this.call(party, "POST", "/v1/logins", {})).token}`;
  }
}
