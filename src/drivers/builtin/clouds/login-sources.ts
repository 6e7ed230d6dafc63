// The two places that give out a cloud's credentials: its token service, and its command-line program.

import { once } from 'node:events';
import { delimiter, isAbsolute } from 'node:path';
import { json, text } from 'node:stream/consumers';
import { type Cloud, cloudVariables } from '../../../core/clouds.ts';
import type { DriverContext } from '../../../core/driver.ts';
import { isRecord } from '../../../core/json.ts';
import { isWithin } from '../../../core/paths.ts';
import { NETWORK_VARIABLES } from '../../../core/proxy.ts';
import { oneLine } from '../../../core/text.ts';
import { findProgram } from '../../../processes/programs.ts';
import { projectFolders } from '../../shared/folder-trust.ts';
import { openTransport } from '../api/http.ts';
import { ModelRequestError, USER_AGENT } from '../api/model.ts';

export interface Expiring<Value> {
  value: Value;
  /** In epoch milliseconds. */
  expiresAt?: number;
}

/** Asks an OAuth token service for an access token. A service that is down is retried like the model's own server. */
export async function requestToken(
  url: string,
  form: Record<string, string>,
  { env, signal }: DriverContext,
): Promise<Expiring<string>> {
  if (!URL.canParse(url)) throw loginFailed(`"${url}" is not the address of a token service`);
  const { host } = new URL(url);
  const post = await openTransport(new URL(url), env);
  const headers = { 'content-type': 'application/x-www-form-urlencoded', 'user-agent': USER_AGENT };
  const response = await post(url, { headers, body: String(new URLSearchParams(form)), signal }).catch(
    (error: unknown) => {
      if (!(error instanceof ModelRequestError)) throw error;
      const { status, body = '' } = error.details;
      if (status === 400 || status === 401) throw loginFailed(`${host} said: ${oneLine(body, 300)}`);
      throw new ModelRequestError(`could not log in at ${host}: ${error.message}`, error.details);
    },
  );
  const reply = await json(response).catch(() => undefined);
  if (!isRecord(reply) || typeof reply.access_token !== 'string') throw loginFailed(`${host} sent no token`);
  return { value: reply.access_token, expiresAt: Date.now() + Number(reply.expires_in) * 1000 };
}

/** Runs the cloud's own program and returns what it prints. It is not confined, since it renews the login in its own files. */
export async function runLoginProgram(
  [name = '', ...args]: string[],
  { cloud, env }: { cloud: Cloud; env?: Record<string, string> },
  context: DriverContext,
): Promise<string> {
  const PATH = pathOutsideProject(context);
  const program = PATH && findProgram(name, { env: { PATH }, cwd: '/' });
  if (!program) throw loginFailed(`\`${name}\` is not on PATH, outside the project`);
  const child = await context.processes.spawn({
    command: [program, ...args],
    role: 'server',
    cwd: '/',
    env: { ...env, PATH },
    secrets: [...cloudVariables([cloud]), ...NETWORK_VARIABLES],
    confine: false,
  });
  child.stdin.end();
  const closed = once(child, 'close', { signal: context.signal });
  const [output, errors, [code]] = await Promise.all([text(child.stdout), text(child.stderr), closed]);
  if (code !== 0) throw loginFailed(`\`${name}\` said: ${oneLine(errors, 300) || 'nothing'}`);
  return output.trim();
}

export function loginFailed(reason: string): ModelRequestError {
  return new ModelRequestError(`could not log in: ${reason}`, { permanent: true, isLogin: true });
}

/** An agent may write to a folder such as `node_modules/.bin`, so nothing in the project may run outside the sandbox. */
function pathOutsideProject({ env, folder, spec }: DriverContext): string {
  const tops = [folder, spec.cwd].map((each) => projectFolders(each)[0] ?? each);
  const isOutside = (entry: string) => isAbsolute(entry) && !tops.some((top) => isWithin(top, entry));
  return (env.PATH ?? '').split(delimiter).filter(isOutside).join(delimiter);
}
