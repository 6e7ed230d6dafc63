import { resolve } from 'node:path';
import type { Cluster, Destination, WorkerStatus } from '../core/cluster/types.ts';
import { parseDuration } from '../core/duration.ts';
import { isRecord } from '../core/json.ts';
import { looksSecret } from '../core/secrets.ts';
import type { ClusterSettings, Environment } from '../core/settings.ts';
import { sameName } from './names.ts';
import { isOmitted, record } from './reading/records.ts';
import { variableName } from './reading/secrets.ts';
import { duration, flag, InputPosition, jsonObject, type Reader, word } from './reading/values.ts';

const address: Reader<string> = (value, position) => {
  const written = word(value, position);
  if (/^([\w.-]+|\[[\da-f:]+\])(:\d{1,5})?$/i.test(written)) return written;
  // The error leaves the value out, because a URL may hold a password.
  return position.fail(
    `${position.name} must be a host and a port, such as temporal.example.com:7233, with no scheme.`,
  );
};

const tlsFiles = record({ ca: word, cert: word, key: word, server_name: word });

const tls: Reader<NonNullable<Cluster['tls']>> = (value, position) => {
  if (!isRecord(value)) return flag(value, position);
  const files = tlsFiles(value, position);
  return !files.cert === !files.key ? files : position.fail(`${position.name} needs both cert and key, or neither.`);
};

const keyVariable: Reader<string> = (value, position) => {
  const name = variableName(value, position);
  if (looksSecret(name)) return name;
  return position.fail(`${position.name} must be a name that errand keeps from agents, such as TEMPORAL_API_KEY.`);
};

const fields = record<ClusterSettings>({
  address,
  namespace: word,
  tls,
  api_key_env: keyVariable,
  lost_after: duration,
});

/** An object, which may also come as JSON text, or the address alone. */
export const clusterSettings: Reader<ClusterSettings> = (value, position) => {
  const isText = typeof value === 'string';
  if (isText && !value.trimStart().startsWith('{')) return { address: address(value, position) };
  const settings = fields(isText ? jsonObject(value, position) : value, position);
  return { ...settings, address: settings.address ?? position.fail(`${position.name} needs an address.`) };
};

/** `ERRAND_CLUSTER` replaces the whole setting, so that the file's key is never sent to the variable's server. */
export function clusterOf(file: ClusterSettings | undefined, home: string, env: Environment): Cluster | undefined {
  const settings = isOmitted(env.ERRAND_CLUSTER)
    ? file
    : clusterSettings(env.ERRAND_CLUSTER, new InputPosition({ code: 'invalid_settings' }, ['ERRAND_CLUSTER']));
  if (!settings) return undefined;
  const { tls, namespace = 'default', lost_after = '1m' } = settings;
  const inHome = (path: string | undefined) => path && resolve(home, path.replace(/^~(?=\/)/, env.HOME ?? '~'));
  return {
    ...settings,
    namespace,
    tls: typeof tls === 'object' ? { ...tls, ca: inHome(tls.ca), cert: inHome(tls.cert), key: inHome(tls.key) } : tls,
    lost_after: parseDuration(lost_after, 'cluster.lost_after'),
  };
}

/** Whether a worker takes tasks for this project, and is in this pool if one is given. */
export function serves({ pools, projects }: WorkerStatus, { pool, project }: Pick<Destination, 'pool' | 'project'>) {
  const isInPool = pool === undefined || pools.some((each) => sameName(each, pool));
  return isInPool && projects.some(({ name }) => sameName(name, project));
}
