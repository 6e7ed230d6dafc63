import fc from 'fast-check';
import { expect } from 'vitest';
import { classifyFailure, ProviderError } from '../../src/drivers/builtin/api/failures.ts';
import { ModelRequestError } from '../../src/drivers/builtin/api/model.ts';
import { providerFailure } from '../../src/drivers/shared/provider-failure.ts';
import { exhaustedQuotas, exhaustQuota } from '../../src/store/quotas.ts';
import { replaceText } from '../../src/tools/files/edit-file.ts';
import { readableText } from '../../src/tools/web/web-fetch.ts';
import { storeOf } from '../store/support.ts';
import { test } from '../support/test.ts';
import { runs, soup } from './support.ts';

const DAY_MS = 86_400_000;
const number = soup(['0', '7', '.', '-', '9'.repeat(20), '9'.repeat(400)], 3);
const date = fc.constantFrom('Wed, 21 Oct 2015 07:28:00 GMT', 'Jan 1 275000', 'Feb 31', 'soon');
const complaint = fc.oneof(
  fc.tuple(number, soup([' ', 'days', 'h', 'ms', 'x', '5'], 4)).map((parts) => `quota: try again in ${parts.join('')}`),
  number.map((seconds) => `quota {"retryDelay": "${seconds}s"}`),
  fc.stringMatching(/^usage limit: regain access on \d{4}-[01]\d-[0-3]\d at [0-2]\d:\d\d UTC$/),
  fc.string(),
);

test("whatever wait a provider states, it is short, or becomes a quota's reset within weeks", async ({ world }) => {
  const store = await storeOf(world);
  const value = fc.oneof(number, date);
  const headers = fc.record({ 'retry-after': value, 'retry-after-ms': value, date }, { requiredKeys: [] });
  const property = fc.asyncProperty(complaint, headers, async (message, headers) => {
    const quotas = [providerFailure({ name: 'agent' }, { message, status: 429 }, '').quota];
    try {
      const { statedMs = 0 } = classifyFailure(new ModelRequestError(message, { status: 429, headers }), {
        model: 'model',
      });
      expect(statedMs >= 0 && statedMs <= 300_000).toBe(true);
    } catch (error) {
      if (!(error instanceof ProviderError)) throw error;
      quotas.push(error.quota);
    }
    for (const { resetsAt } of quotas.filter((quota) => quota?.resetsAt)) {
      await store.write(() => exhaustQuota(store.db, 'quota', resetsAt));
      expect(exhaustedQuotas(store.db, Date.now() + 40 * DAY_MS).size).toBe(0);
    }
  });
  await fc.assert(property, runs());
});

test('any download is text, or is refused as binary', async () => {
  const tags = [
    'main',
    'body',
    'a href="/x"',
    'a href="http://["',
    'script',
    'table',
    'td',
    'ol start=x',
    'pre',
    '!--',
  ];
  const page = soup([
    ...tags.flatMap((tag) => [`<${tag}>`, `</${tag}>`]),
    '<',
    '&#',
    '&amp;',
    'text',
    '<meta charset=',
  ]);
  const body = fc.oneof(page, fc.uint8Array()).map((content) => Buffer.from(content));
  const type = soup(['text/html', '; charset=', 'utf-16', 'nonsense', '"'], 3);
  const property = fc.asyncProperty(body, type, async (body, contentType) => {
    await readableText({ body, contentType, url: new URL('http://example.invalid') }).then(
      (text) => expect(text).not.toContain('\0'),
      (error) => expect(error.message).toMatch(/^it is not text/),
    );
  });
  await fc.assert(property, runs(0.5));
});

test('an edit replaces what a plain replacement would, whichever line ends the file has', () => {
  const lines = (maxLength) => soup(['a', 'b', '\n', ' ', '$&', '\\'], maxLength);
  const property = fc.property(lines(20), lines(3), lines(3), fc.boolean(), (file, before, after, isCrLf) => {
    fc.pre(before !== '');
    const saved = (text) => (isCrLf && file.includes('\n') ? text.replaceAll('\n', '\r\n') : text);
    const edit = () => replaceText(saved(file), { before, after, everywhere: true }).text;
    if (file.includes(before)) expect(edit()).toBe(saved(file.split(before).join(after)));
    else expect(edit).toThrow('is not in the file');
  });
  fc.assert(property, runs());
});
