import { existsSync } from 'node:fs';
import { delimiter, isAbsolute, join } from 'node:path';
import type { Environment } from '../../core/settings.ts';

/** Under the user's home. Never a tool's whole folder, which also holds its programs and settings. */
const CACHES = [
  '.cache',
  '.npm',
  '.bun/install/cache',
  '.gradle/caches',
  '.gradle/daemon',
  '.gradle/native',
  '.gradle/wrapper',
  '.local/share/pnpm/store',
  '.m2/repository',
  '.nuget/packages',
  '.yarn/berry',
  'Library/Caches',
  'Library/pnpm/store',
];

const CACHE_VARIABLES = [
  'XDG_CACHE_HOME',
  'npm_config_cache',
  'NPM_CONFIG_CACHE',
  'YARN_CACHE_FOLDER',
  'PIP_CACHE_DIR',
  'UV_CACHE_DIR',
  'GOCACHE',
  'GOMODCACHE',
];

/** Where package managers write. */
export function packageCaches(env: Environment): string[] {
  const underHome = CACHES.map((cache) => join(env.HOME ?? '', cache));
  return [
    ...underHome,
    ...cargoCaches(env),
    ...goCaches(env),
    ...CACHE_VARIABLES.flatMap((name) => env[name] ?? []),
  ].filter(isAbsolute);
}

/** With the files by which Cargo takes turns in its caches and keeps track of them. */
function cargoCaches(env: Environment): string[] {
  const home = env.CARGO_HOME || join(env.HOME ?? '', '.cargo');
  const locks = ['.package-cache', '.package-cache-mutate'].map((name) => join(home, name)).filter(existsSync);
  return [join(home, 'git'), join(home, 'registry'), ...locks];
}

function goCaches(env: Environment): string[] {
  const workspace = env.GOPATH?.split(delimiter)[0] || join(env.HOME ?? '', 'go');
  return [join(workspace, 'pkg')];
}

/** The sockets of services that run any command for whoever connects. A read-only mount does not stop a connection. */
export function commandServices(env: Environment): string[] {
  const user = process.getuid?.();
  const runtime = env.XDG_RUNTIME_DIR ?? `/run/user/${user}`;
  return [
    ...['bus', 'systemd', 'docker.sock', 'podman'].map((name) => join(runtime, name)),
    ...['dbus', 'systemd/private', 'docker.sock', 'podman', 'containerd', 'screen'].map((name) => join('/run', name)),
    ...['.docker/run', '.docker/desktop'].map((name) => join(env.HOME ?? '', name)),
    '/var/run/docker.sock',
    '/tmp/.X11-unix',
    join(env.TMUX_TMPDIR ?? '/tmp', `tmux-${user}`),
  ].filter(isAbsolute);
}
