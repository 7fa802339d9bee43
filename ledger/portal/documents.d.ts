// What the portal reads of the documents in ledger/openapi.json.
declare namespace Api {
  type Money = string;
  type Time = string;
  type Role = "admin" | "site" | "tenant" | "finance";
  type ByGpuType<T> = Record<string, T>;

  interface Page<T> {
    items: T[];
    next: string | null;
  }
  interface Problem {
    reason: string;
    cause: string;
    fix?: string;
  }
  interface Info {
    currency: string;
    version: string;
    now: Time;
  }
  interface Party {
    role: Role;
    name: string;
    reads?: string;
  }
  interface Balance {
    name: string;
    role: Role;
    available: Money;
    held: Money;
    unpaid: Money;
    owed?: Money;
  }
  interface Standing extends Party {
    revoked: boolean;
    suspension?: string;
    balance: Balance | null;
    open_jobs: number;
    last_contact: Time | null;
  }
  interface AdminAct {
    number: number;
    at: Time;
    act: string;
    subject: string;
    detail: string;
  }

  interface Member {
    name: string;
    key: string;
    expires_at: Time;
    revoked: boolean;
    budget: Money;
    spent: Money;
    held: Money;
    open_jobs: number;
  }

  interface Bounds {
    amounts?: Record<string, number>;
    walltime_seconds?: number;
    queue_seconds?: number;
    array_size?: number;
  }
  interface NodeShape {
    count: number;
    cpus: number;
    memory_mib: number;
    gpus: ByGpuType<number>;
    features: string[];
  }
  interface Partition {
    name: string;
    default: boolean;
    prices: { cpu_hour: Money; memory_gib_hour: Money; gpu_hour: ByGpuType<Money> };
    max_nodes: number;
    max_minutes: number;
    whole_nodes?: boolean;
    preemptible?: boolean;
    grace_seconds?: number;
    recent_runs?: number;
    preempted_runs?: number;
    shapes: NodeShape[];
    free?: { cpus: number; memory_mib: number; gpus?: ByGpuType<number> };
    limits?: Bounds;
    hours?: string;
    closed?: string;
    tenants?: string[];
  }
  interface Offer {
    site: string;
    currency: string;
    online: boolean;
    trouble?: string;
    suspension?: string;
    description?: string;
    partitions: Partition[];
    storage?: { home_bytes: number; scratch_bytes: number; retention_seconds: number };
    open_to_all?: boolean;
    classes?: { name: string; default?: boolean; price_factor: Money; preemptible?: boolean }[];
    limits?: Bounds;
    draining?: boolean;
    maintenance?: { start: Time; end: Time; reason?: string }[];
  }

  interface Status {
    state: string;
    reason: string | null;
    reason_code: string | null;
    exit_code: number | null;
    slurm_job_id: number | null;
    started_at: Time | null;
    ended_at: Time | null;
    expected_start?: Time;
    cost: Money | null;
    allocation?: { nodes: number; cpus: number; memory_mib: number };
    used?: {
      cpu_seconds?: number;
      peak_memory_mib?: number;
      gpu_percent?: number;
      rough?: boolean;
    };
  }
  interface Event {
    at: Time;
    state: string;
    reason: string;
    reason_code: string | null;
  }
  interface Task extends Status {
    task: number;
  }
  interface Resources {
    nodes?: number;
    nodes_max?: number;
    tasks?: number;
    tasks_per_node?: number;
    cpus_per_task?: number;
    cpus_per_gpu?: number;
    memory?: { mib: number; per: string };
    gpus?: { type?: string; count: number; per: string };
    minutes?: number;
    exclusive?: boolean;
    constraint?: string;
  }
  interface Job extends Status {
    id: string;
    name: string;
    project: string;
    tenant: string;
    member?: string;
    parent?: string;
    workflow?: boolean;
    site: string;
    partition: string;
    request: string;
    resources: Resources;
    array: { indexes: string; throttle?: number } | null;
    conditions?: { dependencies?: { kind: string; job: string }[] };
    cancel_requested: boolean;
    on_hold: boolean;
    site_trouble?: string;
    held: Money;
    ceiling: Money;
    posted_at: Time;
    timeline?: Event[];
    places?: { error?: string };
    rerun_of?: string;
    amendment?: {
      number: number;
      outcome: "proposed" | "applied" | "refused";
      reason?: string | null;
    };
  }
  interface Posting {
    signed_request: string;
    amendment?: string;
  }
  interface JobRequest {
    spec: { script: string; arguments?: string[]; runs?: number; container?: { image: string } };
    preemptible?: boolean;
  }
  interface Log {
    data: string;
    size: number;
    more: boolean;
    fresh: boolean;
    complete: boolean;
    truncated: boolean;
    skipped?: number;
    received_at?: Time;
    site_offline?: boolean;
  }
  interface FileEntry {
    path: string;
    kind: "file" | "folder" | "link" | "special";
    size?: number;
    modified_ns?: number;
    closed?: boolean;
    target?: string;
  }
  interface FileCallAnswer {
    error?: Problem;
    entries?: FileEntry[];
    more?: boolean;
  }

  interface DailyUse {
    day: string;
    key: string;
    amount: Money;
    cpu_seconds: number;
    gpu_seconds: number;
  }
  interface MonthlyAccount {
    period: string;
    opening: Money;
    deposits: Money;
    charges: Money;
    credits: Money;
    payouts: Money;
    held: Money;
    closing: Money;
    owed?: Money;
    fees?: Money;
    transfers?: Money;
    unpaid?: Money;
    billed: Money;
  }
  interface MonthlyUse {
    site: string;
    tenant: string;
    partition: string;
    amount: Money;
    cpu_seconds: number;
    gpu_seconds: number;
  }
  interface Payment {
    id: number;
    at: Time;
    party: string;
    kind: string;
    reversal?: boolean;
    gain: Money;
    reference: string;
    other?: string;
    reason?: string;
  }
  interface LegalEntity {
    name: string;
    address?: string;
    country?: string;
    tax_id?: string;
    order?: string;
  }
  interface Invoice {
    seq: number;
    number: string;
    corrects?: string;
    corrects_invoice?: string;
    amount: Money;
    net_cents: number;
    tax: { percent: Money } | null;
    tax_cents: number;
    gross_cents: number;
  }
  interface Statement {
    number: string;
    site: string;
    seq: number;
    period: string;
    tenant: string;
    payer: LegalEntity;
    invoices?: Invoice[];
    records: number;
    total: Money;
    rounding: Money;
  }
  interface Chain {
    site: string;
    head: { seq: number; hash: string };
    last_use: Time | null;
    closed_through: string;
    keys: string[];
  }
}
