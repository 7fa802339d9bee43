// What the sites sell. Anyone may see it.
import { call } from "./api.js";
import { h } from "./dom.js";
import { live } from "./live.js";
import { micros, trimmed } from "./money.js";
import { now } from "./session.js";
import { badge, card, command, empty, facts, heading, notice, pager } from "./widgets.js";
import { count, duration, memory, moment, printable, sentence, size } from "./wording.js";

/** @param {string} resource @param {number} most */
function limitInWords(resource, most) {
  if (resource === "memory") return `${memory(most)} of memory`;
  if (resource === "budget") return `a budget of ${trimmed(BigInt(most))}`;
  if (resource === "budget_units") return `${trimmed(BigInt(most))} service units`;
  if (resource === "submits_per_minute") return `${count(most, "submit")} a minute`;
  const nouns = new Map(
    Object.entries({ jobs: "job", tasks: "task", cpus: "CPU", nodes: "node", gpus: "GPU" }),
  );
  return count(most, nouns.get(resource) ?? `${resource.replace("gpus.", "")} GPU`);
}

/** @param {Api.Bounds} bounds */
function limits({ amounts = {}, walltime_seconds, queue_seconds, array_size } = {}) {
  return [
    ...Object.entries(amounts).map(([resource, most]) => limitInWords(resource, most)),
    walltime_seconds && `${duration(walltime_seconds)} of run time`,
    array_size && `${count(array_size, "task")} in an array`,
    queue_seconds && `${duration(queue_seconds)} in the queue`,
  ]
    .filter(Boolean)
    .join(", ");
}

/** @param {Api.NodeShape} shape */
function nodesInWords({ count: nodes, cpus, memory_mib, gpus, features }) {
  const cards = Object.entries(gpus).map(([type, number]) => `${number}\u00a0×\u00a0${type}`);
  const parts = [count(cpus, "CPU"), memory(memory_mib), ...cards, ...features];
  return h("div", {}, `${count(nodes)} with ${parts.join(", ")}`);
}

/** @param {Api.Offer} offer @param {Api.Partition} partition */
function resources(offer, { shapes, prices, free }) {
  /** @param {(shape: Api.NodeShape) => number} each */
  const total = (each) => shapes.reduce((sum, shape) => sum + shape.count * each(shape), 0);
  const types = [...new Set(shapes.flatMap((shape) => Object.keys(shape.gpus)))];
  const rows = [
    ...types.map((type) => ({
      name: type === "gpu" ? "GPU" : `GPU ${type}`,
      price: prices.gpu_hour[type] ?? "0",
      unit: "hour",
      idle: free?.gpus?.[type] ?? 0,
      all: total((shape) => shape.gpus[type] ?? 0),
      text: count,
    })),
    {
      name: "CPU",
      price: prices.cpu_hour,
      unit: "hour",
      idle: free?.cpus ?? 0,
      all: total((shape) => shape.cpus),
      text: count,
    },
    {
      name: "Memory",
      price: prices.memory_gib_hour,
      unit: "GiB-hour",
      idle: free?.memory_mib ?? 0,
      all: total((shape) => shape.memory_mib),
      text: memory,
    },
  ];
  const items = rows.map(({ name, price, unit, idle, all, text }) =>
    h(
      "li",
      {},
      h("span", {}, name),
      h(
        "span",
        { class: "price" },
        micros(price) === 0n
          ? "No charge"
          : [h("b", {}, trimmed(micros(price))), ` ${offer.currency}/${unit}`],
      ),
      h(
        "span",
        { class: "meter" },
        offer.online && h("span", { style: `width: ${Math.min(100, (100 * idle) / all)}%` }),
      ),
      h("small", {}, offer.online ? `${text(idle)} of ${text(all)} free` : `${text(all)} in all`),
    ),
  );
  return h("ul", { class: "resources" }, items);
}

/** @param {Api.Partition} partition */
function preemption({ grace_seconds, recent_runs, preempted_runs = 0 }) {
  const grace = grace_seconds ? `, after ${duration(grace_seconds)} of grace` : "";
  const record = recent_runs
    ? ` In the last seven days it ended ${count(preempted_runs)} of ${count(recent_runs, "run")}.`
    : "";
  return `The site may end a run to make room${grace}.${record}`;
}

/** @param {Api.Offer} offer @param {Api.Partition} partition */
function partitionPanel(offer, partition) {
  const tags = [
    partition.default && badge("Default", "plain"),
    partition.preemptible && badge("Preemptible", "warn"),
    partition.whole_nodes && badge("Whole nodes", "plain"),
    partition.tenants && badge("Listed tenants only", "plain"),
  ];
  return h(
    "div",
    { class: "partition", "data-key": partition.name },
    h("h3", {}, printable(partition.name), tags),
    partition.closed && notice("warn", sentence(partition.closed)),
    resources(offer, partition),
    facts([
      [
        "A job",
        `Up to ${count(partition.max_nodes, "node")} for ${duration(60 * partition.max_minutes)}`,
      ],
      ["Preemption", partition.preemptible && preemption(partition)],
      ["Limits", limits(partition.limits)],
      ["Open", partition.hours],
      ["Nodes", partition.shapes.map(nodesInWords)],
    ]),
  );
}

/** @param {Api.Offer} offer */
function siteCard(offer) {
  const { storage, classes = [], maintenance = [] } = offer;
  const state = offer.draining ? badge("Draining", "warn") : badge("Online", "good");
  const windows = maintenance
    .filter(({ end }) => Date.parse(end) > now())
    .map(({ start, end, reason }) =>
      notice(
        "warn",
        `Maintenance from ${moment(start)} to ${moment(end)}`,
        reason && `: ${reason}`,
      ),
    );
  const priorities = classes.map(({ name, price_factor, preemptible, default: isDefault }) =>
    h(
      "div",
      {},
      `${name}: prices × ${trimmed(micros(price_factor))}`,
      preemptible && ", preemptible",
      isDefault && " (default)",
    ),
  );
  const section = card(
    [offer.site, offer.online ? state : badge(offer.trouble ? "Not working" : "Offline", "bad")],
    null,
    h(
      "div",
      { class: "site padded" },
      offer.description && h("p", { class: "description" }, offer.description),
      !offer.online &&
        (offer.trouble
          ? notice("warn", `Jobs can neither start nor end here: ${offer.trouble}.`)
          : notice("plain", "This site has not called lately, so its free capacity is not known.")),
      offer.draining && notice("warn", "New jobs wait until the operator resumes the site."),
      offer.suspension &&
        notice("warn", `The market's admin has stopped its sales: ${sentence(offer.suspension)}`),
      windows,
      offer.partitions.length === 0 && notice("plain", "It offers no partition just now."),
      h(
        "div",
        { class: "partitions" },
        offer.partitions.map((each) => partitionPanel(offer, each)),
      ),
      facts([
        [
          "Access",
          offer.open_to_all ? "Any tenant of this market" : "Tenants that the operator has added",
        ],
        ["Limits", limits(offer.limits)],
        ["Priority", priorities.length > 0 && priorities],
        [
          "Storage",
          storage &&
            `${size(storage.home_bytes)} of home, and ${size(storage.scratch_bytes)} of scratch kept for ${duration(storage.retention_seconds)}`,
        ],
      ]),
    ),
  );
  section.dataset.key = offer.site;
  return section;
}

/** @param {import("./session.js").Viewer | null} viewer @param {AbortSignal} leaving */
export function clustersPage(viewer, leaving) {
  const pages = pager(() => list.reload());
  const list = live(leaving, {
    /** @returns {Promise<Api.Page<Api.Offer>>} */
    load: (signal) => call("offers", { query: { after: pages.after() }, signal, anonymous: true }),
    draw: ({ items, next }) => [
      items.length === 0 &&
        empty(
          "No cluster is listed yet.",
          "A site appears here when its daemon first connects.",
          command("spillway site doctor"),
        ),
      items.map(siteCard),
      pages.buttons(next),
    ],
    seconds: () => 10,
  });
  list.node.classList.add("stack");
  const action = !viewer && h("a", { class: "button primary", href: "#/sign-in" }, "Sign in");
  return [
    heading(
      "Clusters",
      "Prices, limits and what is free just now. Jobs pay by the second for what they hold.",
      action,
    ),
    list.node,
  ];
}
