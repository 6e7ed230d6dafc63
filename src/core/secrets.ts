import { isRecord } from './json.ts';
import type { Environment } from './settings.ts';

const SECRET_NAME =
  /(^|[_.-])((API|ACCESS|SECRET|PRIVATE)?KEYS?|(AUTH|ACCESS)?TOKENS?|SECRETS?|PASS|PASSPHRASE|CREDENTIALS?|AUTH|AUTHORIZATION|PAT|COOKIE|DSN)($|[_.-])|PASSW(OR)?D/i;
const HARMLESS_NAME = /^(SSH_AUTH_SOCK|GIT_CONFIG_KEY_\d+)$|_MAX_(\w+_)?TOKENS$/;
const URL_PASSWORD = /^[a-z][\w+.-]*:\/\/[^/\s:@]*:([^/\s@]+)@/i;
const PROXY_NAME = /_proxy$/i;
/** A proxy's address may lack its scheme, and people leave an `@` or a `/` in its password unescaped. */
const PROXY_LOGIN = /^(?:\w+:\/\/)?([^/\s:]*:(?!\/\/)(\S+))@/;

/** Values that are not keys: short ones, plain words such as `postgres`, and paths. Hiding them would mangle text. */
const NO_KEY = /^(.{0,7}|[a-z]{0,12}|\/[\w.-]+\/[\w./-]+)$/;

export const REDACTED = '[redacted]';

/** A shorter piece of a secret is of no use to anyone, and could be ordinary text. */
const SHORTEST_PIECE = 12;
/** Where errand may have shortened a text: its ends, an ellipsis, or a mark such as `[… 9 characters cut …]`. */
const CUT = /(\n?\[… [^\]\n]{0,40}…\]\n?|…)/;

export function looksSecret(name: string, value = ''): boolean {
  const hasPassword = URL_PASSWORD.test(value) || proxyLogin(name, value) !== null;
  return (SECRET_NAME.test(name) && !HARMLESS_NAME.test(name)) || hasPassword;
}

/** The proxy variables that are secret. Agent programs and MCP servers get them anyway, and a task's commands do not. */
export function proxiesWithPassword(env: Environment): string[] {
  return Object.keys(env)
    .filter((name) => proxyLogin(name, env[name] ?? '') !== null)
    .sort();
}

function proxyLogin(name: string, value: string): RegExpExecArray | null {
  return PROXY_NAME.test(name) ? PROXY_LOGIN.exec(value) : null;
}

/** The texts that give a variable's secret away. */
function secretsIn(name: string, value: string): string[] {
  const [, login, password = ''] = proxyLogin(name, value) ?? [];
  if (login === undefined) return [URL_PASSWORD.exec(value)?.[1] ?? value];
  const unescaped = (text: string) =>
    text.replace(/%([0-7][\da-f])/gi, (_, hex) => String.fromCharCode(Number(`0x${hex}`)));
  // A password that is too plain to hide alone is hidden with its user's name. `curl -v` prints the login in Base64.
  const base64 = btoa(String.fromCharCode(...new TextEncoder().encode(unescaped(login))));
  return [NO_KEY.test(password) ? login : password, unescaped(password), base64];
}

/** Hides the values of an environment's secrets wherever they appear. */
export class Redactor {
  readonly #env: Environment;
  #secrets: string[] = [];
  /** The names of the variables that count as secret. It only grows. */
  readonly variables: string[] = [];

  constructor(env: Environment) {
    this.#env = env;
    this.include(Object.keys(env).filter((name) => looksSecret(name, env[name])));
  }

  /** Treats more variables as secrets, whatever they are called. */
  include(names: string[]): void {
    const added = [...new Set(names)].filter((name) => !this.variables.includes(name));
    this.variables.push(...added);
    const values = added
      .flatMap((name) => secretsIn(name, this.#env[name]?.trim() ?? ''))
      .filter((value) => !NO_KEY.test(value))
      .flatMap((value) => [value, JSON.stringify(value).slice(1, -1)]);
    if (values.length === 0) return;
    this.#secrets = [...new Set([...this.#secrets, ...values])].sort((a, b) => b.length - a.length);
  }

  text(text: string): string {
    return this.#secrets.reduce((rest, secret) => rest.replaceAll(secret, REDACTED), text);
  }

  /** Redacts a text that will be stored. The text may have been shortened, so a piece of a secret at a cut is hidden too. */
  stored(text: string): string {
    if (!this.#mayHoldPiece(text, (piece) => piece)) return text;
    return this.text(text)
      .split(CUT)
      .map((part) => this.#secrets.reduce(hidePieces, part))
      .join('');
  }

  /** The value as JSON, with secrets hidden inside its strings only, so that it still parses. */
  json(value: unknown): string {
    const plain = JSON.stringify(value);
    if (!this.#mayHoldPiece(plain, (piece) => JSON.stringify(piece).slice(1, -1))) return plain;
    return JSON.stringify(value, (_, inner: unknown) => {
      if (!isRecord(inner)) return typeof inner === 'string' ? this.stored(inner) : inner;
      return Object.fromEntries(Object.entries(inner).map(([key, field]) => [this.text(key), field]));
    });
  }

  /** How many characters at the end of a streaming text could be the start of a secret, and so must be held back. */
  undecided(text: string): number {
    let longest = 0;
    for (const secret of this.#secrets) {
      for (let size = Math.min(secret.length - 1, text.length); size > longest; size--) {
        if (text[text.length - size] === secret[0] && text.endsWith(secret.slice(0, size))) longest = size;
      }
    }
    return longest;
  }

  #mayHoldPiece(text: string, spell: (piece: string) => string): boolean {
    return this.#secrets.some(
      (secret) =>
        text.includes(spell(secret.slice(0, SHORTEST_PIECE))) || text.includes(spell(secret.slice(-SHORTEST_PIECE))),
    );
  }
}

/** Hides the end of `secret` at the start of `text`, and its start at the end. */
function hidePieces(text: string, secret: string): string {
  let rest = text;
  for (let size = Math.min(secret.length - 1, text.length); size >= SHORTEST_PIECE; size--) {
    if (rest.startsWith(secret.slice(-size))) rest = REDACTED + rest.slice(size);
    if (rest.endsWith(secret.slice(0, size))) rest = rest.slice(0, -size) + REDACTED;
  }
  return rest;
}
