import { readFileSync } from 'node:fs';
import { createRequire } from 'node:module';
import { join } from 'node:path';
import { gunzipSync, gzipSync } from 'node:zlib';
import manifest from '../../../package.json' with { type: 'json' };
import type { Cluster } from '../../core/cluster/types.ts';
import { codeOf, ErrandError, messageOf } from '../../core/errors.ts';
import { isRecord, parseShallowJson } from '../../core/json.ts';
import type { Environment } from '../../core/settings.ts';
import { oneLine, shellQuote } from '../../core/text.ts';
import type { Activities, PackedJson } from './protocol.ts';

// What callers and workers share to talk to Temporal: a client, the loading of Temporal's packages, and the encoding of
// payloads.

const CALL_TIMEOUT_MS = 10_000;
const HISTORY_TIMEOUT_MS = 120_000;
/** A page of history may hold all of a large result, and gRPC's default limit is 4 MB. */
const MAX_RESPONSE_BYTES = 128 * 1024 ** 2;
const MAX_UNPACKED_BYTES = 256 * 1024 ** 2;
// Values of Temporal's `PendingActivityState`.
const ACTIVITY_STARTED = 2;
const ACTIVITY_CANCELLING = 3;

interface TemporalPackages {
  client: typeof import('@temporalio/client');
  worker: typeof import('@temporalio/worker');
}

type ClientSdk = TemporalPackages['client'];
type TemporalClient = InstanceType<ClientSdk['Client']>;
type WorkflowHandle = ReturnType<TemporalClient['workflow']['getHandle']>;
type WorkflowDescription = Awaited<ReturnType<WorkflowHandle['describe']>>;
type PendingActivity = { activityType?: { name?: string | null } | null };
type TemporalErrorName = 'WorkflowNotFoundError' | 'WorkflowExecutionAlreadyStartedError' | 'WorkflowFailedError';

export interface ConnectOptions {
  home: string;
  env: Environment;
}

/** A workflow and its long-running activity, as the server sees them now. */
export interface WorkflowState {
  isOpen: boolean;
  /** A worker is running the activity, and its heartbeats are arriving. */
  hasWorker: boolean;
  /** The activity is a first offer to the workers, and not a wait for the one that had it. */
  isOffer: boolean;
  /** The details of the last heartbeat. The server keeps them after the worker is gone. */
  lastHeartbeat: PackedJson | undefined;
  historyBytes: number;
  historyEvents: number;
}

const connections = new Map<string, TemporalConnection>();

/** Returns this process's one connection to a cluster. An idle connection does not keep the process alive. */
export function connectToTemporal(cluster: Cluster, options: ConnectOptions): TemporalConnection {
  const key = JSON.stringify([cluster, cluster.api_key_env && options.env[cluster.api_key_env]]);
  const connection = connections.get(key) ?? new TemporalConnection(cluster, options);
  connections.set(key, connection);
  return connection;
}

/** A client of one Temporal namespace. Every call has a deadline or an abort signal. */
export class TemporalConnection {
  readonly #sdk: ClientSdk;
  readonly #client: TemporalClient;
  readonly cluster: Cluster;

  constructor(cluster: Cluster, { home, env }: ConnectOptions) {
    const { sdk } = loadTemporal('client', home);
    const connection = sdk.Connection.lazy({
      ...connectionOptions(cluster, env),
      // Few retries: code that must outlast an outage has its own loop, and all other code should fail at once.
      interceptors: [sdk.makeGrpcRetryInterceptor(sdk.defaultGrpcRetryOptions({ maxAttempts: 3 }))],
      channelArgs: { 'grpc.max_reconnect_backoff_ms': 1000, 'grpc.max_receive_message_length': MAX_RESPONSE_BYTES },
    });
    this.cluster = cluster;
    this.#sdk = sdk;
    this.#client = new sdk.Client({ connection, namespace: cluster.namespace });
  }

  call<T>(use: (workflows: TemporalClient['workflow']) => Promise<T>): Promise<T> {
    return this.#client.withDeadline(Date.now() + CALL_TIMEOUT_MS, () => use(this.#client.workflow));
  }

  /** Waits for a workflow's result, with no deadline. */
  result<T>(workflowId: string, signal: AbortSignal): Promise<T> {
    return this.#client.withAbortSignal(signal, () => this.#client.workflow.getHandle(workflowId).result());
  }

  /** A history may hold a large result, so fetching it gets more time than other calls. */
  async history(workflowId: string) {
    const fetch = () => this.#client.workflow.getHandle(workflowId).fetchHistory();
    const { events } = await this.#client.withDeadline(Date.now() + HISTORY_TIMEOUT_MS, fetch);
    return events ?? [];
  }

  /** Undefined if the server has no such workflow. */
  async workflowState(workflowId: string, activity: keyof Activities): Promise<WorkflowState | undefined> {
    try {
      const { status, raw, historySize, historyLength }: WorkflowDescription = await this.call((workflows) =>
        workflows.getHandle(workflowId).describe(),
      );
      const pending = raw.pendingActivities?.find((each: PendingActivity) => each.activityType?.name === activity);
      const details = pending?.heartbeatDetails?.payloads?.[0]?.data;
      return {
        isOpen: status.name === 'RUNNING',
        hasWorker: [ACTIVITY_STARTED, ACTIVITY_CANCELLING].includes(pending?.state ?? 0),
        isOffer: pending?.maximumAttempts === 1,
        // A worker that has nothing to report yet sends an empty heartbeat.
        lastHeartbeat: details?.length ? details : undefined,
        historyBytes: historySize ?? 0,
        historyEvents: historyLength,
      };
    } catch (error) {
      if (this.isError(error, 'WorkflowNotFoundError')) return undefined;
      throw error;
    }
  }

  isError(error: unknown, name: TemporalErrorName): boolean {
    return error instanceof this.#sdk[name];
  }

  /** Names the server and says why a call failed, to follow words such as "cannot reach". */
  describeFailure(error: unknown): string {
    const { address, namespace } = this.cluster;
    return `Temporal at ${address} (namespace ${namespace}): ${rootCause(error)}`;
  }
}

/** The address, key and TLS options, which Temporal's client and Temporal's worker both accept. */
export function connectionOptions({ address, tls, api_key_env }: Cluster, env: Environment) {
  const apiKey = api_key_env && env[api_key_env]?.trim();
  if (api_key_env && !apiKey) {
    throw new ErrandError('agent_unavailable', `The cluster's key is missing: ${api_key_env} is not set.`);
  }
  if (typeof tls !== 'object') return { address, apiKey, tls: tls ?? Boolean(apiKey) };
  const { ca, cert, key, server_name } = tls;
  return {
    address,
    apiKey,
    tls: {
      serverNameOverride: server_name,
      serverRootCACertificate: ca ? readTlsFile(ca) : undefined,
      clientCertPair: cert && key ? { crt: readTlsFile(cert), key: readTlsFile(key) } : undefined,
    },
  };
}

function readTlsFile(path: string): Buffer {
  try {
    return readFileSync(path);
  } catch (error) {
    throw new ErrandError('invalid_settings', `A file of cluster.tls cannot be read: ${messageOf(error)}.`);
  }
}

export function rootCause(error: unknown): string {
  if (isRecord(error) && error.cause instanceof Error) return rootCause(error.cause);
  return oneLine(messageOf(error).replace(/\.? Resolution note:.*/s, ''), 300);
}

/**
 * Loads one of Temporal's packages from errand's home, or else as a peer dependency of errand. The home comes first
 * because the user can write to it however errand was installed, and an upgrade leaves it alone.
 */
export function loadTemporal<Name extends keyof TemporalPackages>(name: Name, home: string) {
  const folder = join(home, 'temporal');
  const specifier = `@temporalio/${name}` as const;
  for (const from of [join(folder, 'package.json'), import.meta.url]) {
    const path = resolveFrom(from, specifier);
    if (!path) continue;
    const require = createRequire(path);
    return { sdk: require(path) as TemporalPackages[Name], require };
  }
  const version = manifest.peerDependencies[specifier].slice('^'.length);
  const command = `npm install --prefix ${quoteIfNeeded(folder)} ${specifier}@${version}`;
  throw new ErrandError(
    'agent_unavailable',
    `A cluster needs Temporal's ${name}, which is not installed. Run: ${command}`,
  );
}

function resolveFrom(from: string, specifier: string): string | undefined {
  try {
    return createRequire(from).resolve(specifier);
  } catch (error) {
    if (codeOf(error) === 'MODULE_NOT_FOUND') return undefined;
    throw error;
  }
}

function quoteIfNeeded(path: string): string {
  return /^[\w./-]+$/.test(path) ? path : shellQuote(path);
}

export function pack<T>(value: T): PackedJson {
  return gzipSync(JSON.stringify(value));
}

export function unpack<T>(packed: PackedJson): T {
  return parseShallowJson(gunzipSync(packed, { maxOutputLength: MAX_UNPACKED_BYTES }).toString(), 'The message') as T;
}
