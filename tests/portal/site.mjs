// Stands in for a site's daemon: it reports to a real ledger, and signs real chains of records.
import { sha256, sign } from "../node/ledger.mjs";

export class Site {
  #reports = 0;
  #heads = new Map();

  // `signer` names its key.
  constructor(ledger, signer) {
    Object.assign(this, { ledger, signer });
  }

  call(method, target, body) {
    return this.ledger.call(this.signer, method, `/v1/site${target}`, body);
  }

  report(...parts) {
    const after = this.#reports;
    const reports = parts.map((part) => ({ number: ++this.#reports, ...part }));
    return this.call("POST", "/reports", { after, reports });
  }

  // The only record of a job's run. `used` has its times, quantities, prices and amount.
  async record(job, used) {
    const [site, own] = ["", job.tenant].map(
      (name) => this.#heads.get(name) ?? { seq: 0, hash: "" },
    );
    const { tenant, request, name, project, partition, ceiling, currency } = job;
    const usage = await sign(this.signer, "usage", {
      ...{ v: 1, ledger: (await this.ledger.info()).id, site: job.site, tenant, request },
      ...{ name, project, partition, ceiling, currency },
      ...{ job: job.id, task: null, run: 0, slurm_job_id: Number(job.id), last: true },
      ...{ seq: site.seq + 1, prev: site.hash, tenant_seq: own.seq + 1, tenant_prev: own.hash },
      ...{ ...used, run_total: used.amount },
    });
    this.#heads.set("", { seq: site.seq + 1, hash: sha256(usage) });
    this.#heads.set(job.tenant, { seq: own.seq + 1, hash: sha256(usage) });
    return { usage };
  }
}

export const statusOf = (job, at, fields) => ({
  status: { request: job.request, at, slurm_job_id: Number(job.id), ...fields },
});
