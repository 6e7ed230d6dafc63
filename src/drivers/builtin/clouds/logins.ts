// Turns the user's login to a cloud into the short-lived credentials that its requests need. The clouds' own libraries
// would do this too, but they read this process's environment instead of the task's, and probe metadata addresses.

import { createSign } from 'node:crypto';
import { readFile } from 'node:fs/promises';
import type { DriverContext } from '../../../core/driver.ts';
import { messageOf } from '../../../core/errors.ts';
import { isRecord } from '../../../core/json.ts';
import type { Environment } from '../../../core/settings.ts';
import { awsKeys, azureClient, googleLoginFile } from './access.ts';
import { type Expiring, loginFailed, requestToken, runLoginProgram } from './login-sources.ts';

const GOOGLE_TOKEN_URL = 'https://oauth2.googleapis.com/token';
const GOOGLE_SCOPE = 'https://www.googleapis.com/auth/cloud-platform';
const AZURE_AUTHORITY = 'https://login.microsoftonline.com';
const AZURE_RESOURCE = 'https://cognitiveservices.azure.com';

/** Credentials are renewed this long before they expire. */
const RENEW_EARLY_MS = 60_000;
/** How long credentials are used if their source does not say when they expire. */
const DEFAULT_LIFE_MS = 3 * 60_000;

type AwsKeys = NonNullable<ReturnType<typeof awsKeys>>;

export async function awsLogin(context: DriverContext): Promise<AwsKeys> {
  return awsKeys(context.env) ?? logins.aws.get(context, exportAwsKeys);
}

export function googleLogin(context: DriverContext): Promise<string> {
  return logins.google.get(context, googleToken);
}

export function azureLogin(context: DriverContext): Promise<string> {
  return logins.azure.get(context, azureToken);
}

export function forgetLogins(env: Environment): void {
  for (const cache of Object.values(logins)) cache.forget(env);
}

/** The `aws` command knows every kind of profile, such as single sign-on and assumed roles. */
async function exportAwsKeys(context: DriverContext): Promise<Expiring<AwsKeys>> {
  const command = ['aws', 'configure', 'export-credentials', '--format', 'process'];
  // With no other login, the command would try the instance's metadata address. The user has to allow that.
  const env = { AWS_EC2_METADATA_DISABLED: context.env.AWS_EC2_METADATA_DISABLED ?? 'true' };
  const fields = textFields(await runLoginProgram(command, { cloud: 'bedrock', env }, context));
  const { AccessKeyId: accessKeyId, SecretAccessKey: secretAccessKey, SessionToken: sessionToken } = fields;
  if (!accessKeyId || !secretAccessKey) throw loginFailed('`aws configure export-credentials` printed no keys');
  return { value: { accessKeyId, secretAccessKey, sessionToken }, expiresAt: Date.parse(fields.Expiration ?? '') };
}

async function googleToken(context: DriverContext): Promise<Expiring<string>> {
  const file = googleLoginFile(context.env);
  const text = await readFile(file, 'utf8').catch((error: unknown) => Promise.reject(loginFailed(messageOf(error))));
  const login = textFields(text);
  const { type, token_uri: url = GOOGLE_TOKEN_URL, client_id = '', client_secret = '', refresh_token = '' } = login;
  if (!type) throw loginFailed(`${file} is not a file of Google credentials`);
  if (type === 'authorized_user') {
    return requestToken(url, { grant_type: 'refresh_token', client_id, client_secret, refresh_token }, context);
  }
  if (type === 'service_account') {
    const assertion = signedClaims({ iss: login.client_email, aud: url, scope: GOOGLE_SCOPE }, login.private_key, file);
    return requestToken(url, { grant_type: 'urn:ietf:params:oauth:grant-type:jwt-bearer', assertion }, context);
  }
  const command = ['gcloud', 'auth', 'application-default', 'print-access-token'];
  return printedToken(await runLoginProgram(command, { cloud: 'vertex' }, context), 'gcloud');
}

/** Makes the JSON Web Token with which a service account asks for an access token. */
function signedClaims(claims: object, privateKey: string | undefined, file: string): string {
  const now = Math.floor(Date.now() / 1000);
  const unsigned = [
    { alg: 'RS256', typ: 'JWT' },
    { ...claims, iat: now, exp: now + 3600 },
  ]
    .map((part) => Buffer.from(JSON.stringify(part)).toString('base64url'))
    .join('.');
  try {
    return `${unsigned}.${createSign('RSA-SHA256')
      .update(unsigned)
      .sign(privateKey ?? '', 'base64url')}`;
  } catch {
    throw loginFailed(`${file} has no usable private_key`);
  }
}

async function azureToken(context: DriverContext): Promise<Expiring<string>> {
  const client = azureClient(context.env);
  if (!client) {
    const command = [
      'az',
      'account',
      'get-access-token',
      '--resource',
      AZURE_RESOURCE,
      '--query',
      'accessToken',
      '--output',
      'tsv',
    ];
    return printedToken(await runLoginProgram(command, { cloud: 'azure' }, context), 'az');
  }
  const authority = (context.env.AZURE_AUTHORITY_HOST || AZURE_AUTHORITY)
    .replace(/^(?!\w+:\/\/)/, 'https://')
    .replace(/\/+$/, '');
  const form = {
    grant_type: 'client_credentials',
    client_id: client.id,
    client_secret: client.secret,
    scope: `${AZURE_RESOURCE}/.default`,
  };
  return requestToken(`${authority}/${encodeURIComponent(client.tenant)}/oauth2/v2.0/token`, form, context);
}

function printedToken(output: string, program: string): Expiring<string> {
  if (!/^[!-~]+$/.test(output)) throw loginFailed(`\`${program}\` printed something other than a token`);
  return { value: output };
}

/** Reads the strings of a JSON object. It throws no error, because the parser's would quote the secrets in the text. */
function textFields(json: string): Record<string, string | undefined> {
  try {
    const value: unknown = JSON.parse(json);
    const entries = Object.entries(isRecord(value) ? value : {});
    return Object.fromEntries(entries.filter((entry): entry is [string, string] => typeof entry[1] === 'string'));
  } catch {
    return {};
  }
}

/** Shares credentials between the tasks that have one environment, so that a batch logs in once. */
class LoginCache<Value> {
  readonly #latest = new WeakMap<Environment, Promise<Required<Expiring<Value>> | undefined>>();

  /** A login that fails is not shared, because it may have failed only since its own task was stopped. */
  async get(context: DriverContext, logIn: (context: DriverContext) => Promise<Expiring<Value>>): Promise<Value> {
    const earlier = this.#latest.get(context.env);
    const current = (async () => {
      const known = await earlier;
      if (known && known.expiresAt - RENEW_EARLY_MS > Date.now()) return known;
      const { value, expiresAt } = await logIn(context);
      return { value, expiresAt: expiresAt || Date.now() + DEFAULT_LIFE_MS };
    })();
    this.#latest.set(
      context.env,
      current.catch(() => undefined),
    );
    return (await current).value;
  }

  forget(env: Environment): void {
    this.#latest.delete(env);
  }
}

const logins = { aws: new LoginCache<AwsKeys>(), google: new LoginCache<string>(), azure: new LoginCache<string>() };
