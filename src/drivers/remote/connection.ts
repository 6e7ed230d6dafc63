import { readFileSync } from 'node:fs';
import { createRequire } from 'node:module';
import { join } from 'node:path';
import { gunzipSync, gzipSync } from 'node:zlib';
import manifest from '../../../package.json' with { type: 'json' };
import type { Cluster } from '../../core/cluster.ts';
import { codeOf, ErrandError, messageOf } from '../../core/errors.ts';
import { isRecord } from '../../core/json.ts';
import type { Environment } from '../../core/settings.ts';
import { oneLine, shellQuote } from '../../core/text.ts';
import type { PackedJson } from './protocol.ts';

type Sdk = typeof import('@temporalio/client');
type Client = InstanceType<Sdk['Client']>;
type Handle = ReturnType<Client['workflow']['getHandle']>;
type Description = Awaited<ReturnType<Handle['describe']>>;

export interface ConnectOptions {
  home: string;
  env: Environment;
}

/** A workflow as the server sees it now. */
export interface WorkflowState {
  isOpen: boolean;
  /** A worker has its long activity, and its heartbeats arrive. */
  isAttended: boolean;
  /** The last heartbeat's details, which outlast the worker that sent them. */
  beat: Uint8Array | undefined;
  historyBytes: number;
  historyEvents: number;
}

const CALL_PATIENCE_MS = 10_000;
const HISTORY_PATIENCE_MS = 120_000;
/** A page of history may hold all of a large result, and gRPC's default is 4 MB. */
const LARGEST_REPLY_BYTES = 128 * 1024 ** 2;
const ACTIVITY_STARTED = 2;
const ACTIVITY_CANCELLING = 3;

const connections = new Map<string, TemporalConnection>();

/** One connection for each process and cluster. An idle one keeps no process alive. */
export function connectToTemporal(cluster: Cluster, machine: ConnectOptions): TemporalConnection {
  const key = JSON.stringify([cluster, cluster.api_key_env && machine.env[cluster.api_key_env]]);
  const connection = connections.get(key) ?? new TemporalConnection(cluster, machine);
  connections.set(key, connection);
  return connection;
}

/** A client of one Temporal namespace, whose every call is bounded. */
export class TemporalConnection {
  readonly #sdk: Sdk;
  readonly #client: Client;
  readonly cluster: Cluster;

  constructor(cluster: Cluster, { home, env }: ConnectOptions) {
    const { sdk } = loadTemporal('client', home);
    const connection = sdk.Connection.lazy({
      ...connectionOptions(cluster, env),
      // Whoever must outlast an outage asks again, and everyone else wants to hear of it at once.
      interceptors: [sdk.makeGrpcRetryInterceptor(sdk.defaultGrpcRetryOptions({ maxAttempts: 3 }))],
      channelArgs: { 'grpc.max_reconnect_backoff_ms': 1000, 'grpc.max_receive_message_length': LARGEST_REPLY_BYTES },
    });
    this.cluster = cluster;
    this.#sdk = sdk;
    this.#client = new sdk.Client({ connection, namespace: cluster.namespace });
  }

  call<T>(use: (workflows: Client['workflow']) => Promise<T>): Promise<T> {
    return this.#client.withDeadline(Date.now() + CALL_PATIENCE_MS, () => use(this.#client.workflow));
  }

  /** Waits for as long as it takes. */
  result<T>(id: string, signal: AbortSignal): Promise<T> {
    return this.#client.withAbortSignal(signal, () => this.#client.workflow.getHandle(id).result());
  }

  /** It may hold a large result, so it gets more time than other calls. */
  async history(id: string) {
    const fetch = () => this.#client.workflow.getHandle(id).fetchHistory();
    const { events } = await this.#client.withDeadline(Date.now() + HISTORY_PATIENCE_MS, fetch);
    return events ?? [];
  }

  /** Nothing if the server has no such workflow. */
  async look(id: string, activity: string): Promise<WorkflowState | undefined> {
    try {
      const { status, raw, historySize, historyLength }: Description = await this.call((workflows) =>
        workflows.getHandle(id).describe(),
      );
      const pending = raw.pendingActivities?.find((each: Pending) => each.activityType?.name === activity);
      return {
        isOpen: status.name === 'RUNNING',
        isAttended: [ACTIVITY_STARTED, ACTIVITY_CANCELLING].includes(pending?.state ?? 0),
        beat: pending?.heartbeatDetails?.payloads?.[0]?.data ?? undefined,
        historyBytes: historySize ?? 0,
        historyEvents: historyLength,
      };
    } catch (error) {
      if (this.is(error, 'WorkflowNotFoundError')) return undefined;
      throw error;
    }
  }

  is(error: unknown, kind: 'WorkflowNotFoundError' | 'WorkflowExecutionAlreadyStartedError' | 'WorkflowFailedError') {
    return error instanceof this.#sdk[kind];
  }

  /** A failed call, in words. */
  explain(error: unknown): string {
    const { address, namespace } = this.cluster;
    return `Temporal at ${address} (namespace ${namespace}): ${rootCause(error)}`;
  }
}

type Pending = { activityType?: { name?: string | null } | null };

/** The same options open a client's connection and a worker's. */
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

export function rootCause(error: unknown): string {
  const cause = isRecord(error) && error.cause instanceof Error ? error.cause : undefined;
  return cause ? rootCause(cause) : oneLine(messageOf(error).replace(/\.? Resolution note:.*/s, ''), 300);
}

function readTlsFile(path: string): Buffer {
  try {
    return readFileSync(path);
  } catch (error) {
    throw new ErrandError('invalid_settings', `A file of cluster.tls cannot be read: ${messageOf(error)}.`);
  }
}

interface Packages {
  client: typeof import('@temporalio/client');
  worker: typeof import('@temporalio/worker');
}

/**
 * Loads one of Temporal's packages: from errand's home, or else from beside errand, as a peer. The home is the one
 * place that is the user's to write to however errand was installed, and that an upgrade leaves alone.
 */
export function loadTemporal<Name extends keyof Packages>(name: Name, home: string) {
  const folder = join(home, 'temporal');
  const specifier = `@temporalio/${name}` as const;
  for (const from of [join(folder, 'package.json'), import.meta.url]) {
    const path = resolveFrom(from, specifier);
    if (!path) continue;
    const require = createRequire(path);
    return { sdk: require(path) as Packages[Name], require };
  }
  const command = `npm install --prefix ${quoted(folder)} ${specifier}@${manifest.peerDependencies[specifier].slice(1)}`;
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

function quoted(path: string): string {
  return /^[\w./-]+$/.test(path) ? path : shellQuote(path);
}

const LARGEST_UNPACKED_BYTES = 256 * 1024 ** 2;

export function pack<T>(value: T): PackedJson {
  return gzipSync(JSON.stringify(value));
}

export function unpack<T>(parcel: PackedJson): T {
  return JSON.parse(gunzipSync(parcel, { maxOutputLength: LARGEST_UNPACKED_BYTES }).toString());
}
