import fc from 'fast-check';
import { expect, test } from 'vitest';
import { looksSecret, Redactor } from '../../src/core/secrets.ts';
import { TranscriptBuffer } from '../../src/runner/attempt/transcript.ts';

const KEY = 'sk-test-0123456789abcdef';

test.each(['OPENAI_API_KEY', 'GH_TOKEN', 'AWS_SECRET_ACCESS_KEY', 'PGPASSWORD', 'npm_config__authToken', 'SENTRY_DSN'])(
  '%s looks secret',
  (name) => expect(looksSecret(name)).toBe(true),
);

test.each([
  'PATH',
  'PWD',
  'SSH_AUTH_SOCK',
  'GIT_AUTHOR_NAME',
  'KEYBOARD',
  'TOKENIZERS_PARALLELISM',
  'ERRAND_MAX_TOKENS',
])('%s does not', (name) => expect(looksSecret(name)).toBe(false));

test('keys and the passwords in addresses are hidden, but not ordinary words or paths', () => {
  const redactor = new Redactor({
    A_KEY: KEY,
    DATABASE_URL: 'postgres://app:hunter-2000@db/app',
    POSTGRES_PASSWORD: 'postgres',
    GOOGLE_APPLICATION_CREDENTIALS: '/home/user/key.json',
  });
  expect(redactor.text(`${KEY} hunter-2000 postgres /home/user/key.json`)).toBe(
    '[redacted] [redacted] postgres /home/user/key.json',
  );
});

test('JSON stays JSON, even when a secret needs escaping or looks like a number', () => {
  const redactor = new Redactor({ A_KEY: 'quote"and\\slash', PIN_SECRET: '12345678' });
  const value = { text: 'a quote"and\\slash', nested: JSON.stringify('quote"and\\slash'), count: 12345678 };
  expect(JSON.parse(redactor.json(value))).toEqual({ text: 'a [redacted]', nested: '"[redacted]"', count: 12345678 });
});

test('a key that is streamed in pieces never reaches the transcript, wherever the writes fall', () => {
  const text = `so ${KEY}, or sk-test and ${KEY}`;
  const cuts = fc.array(fc.record({ size: fc.integer({ min: 1, max: 9 }), write: fc.boolean() }), {
    minLength: text.length,
  });
  const property = fc.property(cuts, (steps) => {
    const transcript = new TranscriptBuffer(new Redactor({ A_KEY: KEY }));
    const stored = [];
    let at = 0;
    for (const { size, write } of steps) {
      transcript.observe({ type: 'text', text: text.slice(at, at + size) });
      at += size;
      if (write) stored.push(...transcript.take(false));
    }
    stored.push(...transcript.take(true));
    expect(stored.map(({ event }) => event.text).join('')).toBe('so [redacted], or sk-test and [redacted]');
  });
  fc.assert(property, { seed: 1, numRuns: 200 });
});
