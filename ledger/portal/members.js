// The keys that a tenant has let spend its credit, and what each has spent.
import { call } from "./api.js";
import { h } from "./dom.js";
import { live } from "./live.js";
import { market, now } from "./session.js";
import { amount, badge, card, command, empty, pager, table } from "./widgets.js";
import { count, date } from "./wording.js";

/** @param {Api.Member} member */
function validity({ revoked, expires_at }) {
  if (revoked) return badge("Revoked", "plain");
  if (Date.parse(expires_at) <= now()) return badge("Expired", "plain");
  return badge(`Until ${date(expires_at)}`, "good");
}

/** @param {AbortSignal} leaving */
export function membersCard(leaving) {
  const pages = pager(() => list.reload());
  const list = live(leaving, {
    /** @returns {Promise<Api.Page<Api.Member>>} */
    load: (signal) => call("members", { query: { after: pages.after() }, signal }),
    draw: ({ items, next }) => [
      items.length === 0
        ? empty(
            "Only your own key can spend your credit.",
            "Give a colleague or your CI a key with a budget, and see here what each has spent.",
            command("spillway member add NAME KEY.pub --budget 200 --expires 90d"),
          )
        : table("stacked", items, ({ key }) => key, [
            {
              title: "Member",
              class: "wide",
              cell: ({ name, key }) => h("b", { title: key }, name),
            },
            { title: "Key", cell: validity },
            {
              title: "Open jobs",
              class: "number spare",
              cell: ({ open_jobs }) => count(open_jobs),
            },
            {
              title: `Spent, ${market.currency}`,
              class: "number",
              cell: ({ spent }) => amount(spent),
            },
            { title: "Held", class: "number spare", cell: ({ held }) => amount(held) },
            { title: "Budget", class: "number", cell: ({ budget }) => amount(budget) },
          ]),
      pages.buttons(next),
    ],
    seconds: () => 15,
  });
  return card("Members", null, list.node);
}
