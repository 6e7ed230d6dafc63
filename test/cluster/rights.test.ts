import { symlinkSync } from 'node:fs';
import { afterAll, afterEach, beforeAll, describe, expect, test } from 'vitest';
import { newId } from '../../src/core/ids.ts';
import { pack, unpack } from '../../src/drivers/remote/connection.ts';
import { PROTOCOL, TASK_WORKFLOW, WORKFLOW_QUEUE } from '../../src/drivers/remote/protocol.ts';
import { queueOf } from '../../src/drivers/remote/request.ts';
import { certify, startGateway } from './lab/gateway.ts';
import { FARM, openLab, SHOP } from './lab/lab.ts';

const KEY = 'the-key-of-the-cluster';
let lab, caller, east, west, gateway, secure;

beforeAll(async () => {
  lab = await openLab();
  const eastern = { Shop: SHOP, Picky: { accept_from: ['Billing'] }, Private: {} };
  [caller, east, west] = await Promise.all([
    lab.caller(),
    lab.machine('east', { projects: eastern }).then((machine) => machine.serve(...FARM, '--project', 'Picky')),
    lab.machine('west', { projects: { Billing: {} }, env: { TEMPORAL_API_KEY: KEY } }),
  ]);
  const [server, client] = ['temporal.test', 'client'].map((name) => certify(west.root, name));
  gateway = await startGateway({ temporal: lab.temporal, server, client, apiKey: KEY });
  secure = ({ host }, more) => ({
    address: `${host.temporalIp}:${gateway.port}`,
    tls: { ca: server.cert, ...client, server_name: 'temporal.test' },
    api_key_env: 'TEMPORAL_API_KEY',
    ...more,
  });
  west.configure({ cluster: secure(west) });
  await west.serve('--project', 'Billing', '--access', 'read');
});
afterEach(({ task }) => lab.explain(task));
afterAll(async () => {
  await lab?.close();
  gateway?.close();
});

const echo = ({ results }) => results.at(-1);
const ask = (address, message) => ({ tool: 'ask_agent', args: { address, message, new: true } });
const write = { tool: 'write_file', args: { path: 'mark.txt', content: 'written' } };

describe.concurrent('across machines', () => {
  test('a cycle within the ancestry is refused', async () => {
    lab.script['Begin the round'] = [ask('Shop/Main', 'Close the round'), echo];
    lab.script['Close the round'] = [ask('Billing/Main', 'Never asked'), echo];
    const { summary, descendants } = await caller.one(['ask', 'Billing/Main', 'Begin the round', '--new']);
    expect(summary).toContain('Billing/Main → Shop/Main → Billing/Main');
    // The asked agent's only call failed, so it was asked to answer once more.
    expect(descendants).toMatchObject({ tokens: { input: 300, output: 60 } });
    expect(lab.requests('Close the round')[0].model).toBe('east');
  });

  test('hops and depth hold', async () => {
    lab.script['Try a hop'] = [ask('Shop/Main', 'Never asked'), echo];
    lab.script['Try a level'] = [{ tool: 'delegate_task', args: { goal: 'Never delegated' } }, echo];
    lab.script['Use a level'] = [{ tool: 'delegate_task', args: { goal: 'Be the last level' } }, echo];
    lab.script['Be the last level'] = ({ tools }) => `It may delegate: ${tools.includes('delegate_task')}`;
    const outcomes = await Promise.all([
      caller.one(['ask', 'Billing/Main', 'Try a hop', '--new', '--max-hops', '1']),
      caller.delegate('Try a level'),
      caller.delegate('Use a level', '--max-depth', '2'),
    ]);
    expect(outcomes.map(({ status }) => status)).toEqual(['completed', 'completed', 'completed']);
    expect(lab.requests('Never')).toEqual([]);
    expect(outcomes[2].summary).toContain('It may delegate: false');
  });

  test("access is the lesser of the request's and the worker's", async () => {
    lab.script['Leave a mark'] = [write, 'Tried.'];
    const [capped, modest] = await Promise.all([
      caller.one(['ask', 'Billing/Main', 'Leave a mark', '--new', '--access', 'full']),
      caller.delegate('Leave a mark', '--access', 'read'),
    ]);
    expect([capped.summary, modest.summary]).toEqual(['Tried.', 'Tried.']);
    expect(capped.warnings).toContain(`it ran with read access, the most that ${west.name} gives`);
    expect(west.exists(`${west.folder('Billing')}/mark.txt`)).toBe(false);
    expect(east.exists(`${east.folder('Shop')}/mark.txt`)).toBe(false);
  });

  test('an agent reaches neither a project that is not served nor one that does not accept it', async () => {
    lab.script['Look around'] = [
      ask('Private/Main', 'Never asked'),
      ask('Picky/Main', 'Never asked'),
      ({ results }) => results.join('\n'),
    ];
    const { summary } = await caller.delegate('Look around', '--max-depth', '2');
    expect(summary).toMatch(/no agent at .*Private.*accept_from/s);
    const { agents } = await caller.json(['agents']);
    expect(agents.map(({ address }) => address)).toEqual(['Shop/Main', 'Billing/Main', 'Picky/Main']);
  });

  test('a second worker in one home is refused', async () => {
    expect((await east.json(['worker', ...FARM])).error).toMatchObject({ code: 'wrong_state' });
  });
});

describe.concurrent('a request that errand did not write', () => {
  async function send(changes) {
    const request = {
      ...{ protocol: PROTOCOL, kind: 'delegate', project: 'Shop', pool: 'farm', folder: '', goal: 'Never run' },
      ...{ sender: { isAgent: false }, machine: 'other', lineage: { depth: 1, asked: [] } },
      ...{ access: 'write', needsSandbox: false, limits: {}, checks: {} },
    };
    const routing = { queue: queueOf(request), isRepeatable: false, lostAfterMs: 60_000 };
    const packed = changes instanceof Uint8Array ? changes : pack({ ...request, ...changes });
    const start = { workflowId: newId(), taskQueue: WORKFLOW_QUEUE, args: [routing, packed] };
    const { delivery } = await lab.temporal.client.workflow.execute(TASK_WORKFLOW, start);
    return unpack(Buffer.from(delivery.last, 'base64'));
  }

  beforeAll(() => symlinkSync(east.folder('Private'), `${east.folder('Shop')}/way-out`));

  test.for([
    ['a project that is not served', { project: 'Private' }, 'does not serve the project Private'],
    ['another pool', { pool: 'other' }, 'not in the pool other'],
    ['a folder above the project', { folder: '../Private' }, 'outside the project Shop'],
    ['an absolute folder', { folder: '/tmp' }, 'outside the project Shop'],
    ['a link out of the project', { folder: 'way-out' }, 'outside the project Shop'],
    ['a program as its agent', { kind: 'ask', ask: { agent: '/bin/sh', from: 'x', fresh: true } }, 'no agent at'],
    ['a setup for a reader', { access: 'read', checks: { worktree: true, worktree_setup: 'true' } }, 'read access'],
    ['a newer protocol', { protocol: PROTOCOL + 1 }, 'upgrade this worker'],
    ['nothing readable', Buffer.from('not gzip'), 'cannot be read'],
  ])('is refused if it names %s', async ([, changes, words]) => {
    expect((await send(changes)).refusal?.message).toContain(words);
    expect(lab.requests('Never run')).toEqual([]);
  });

  test('chooses no agent, model, server, folder or rights', async () => {
    lab.script['Choose for yourself'] = [{ ...write, args: { ...write.args, path: '../Private/mark.txt' } }, 'Tried.'];
    const choices = {
      ...{ agent: 'codex', command: ['false'], model: 'other', base_url: 'http://127.0.0.1:1' },
      ...{ cwd: east.folder('Private'), access: 'full', trust: true },
    };
    const { outcome } = await send({ ...choices, goal: 'Choose for yourself', limits: choices, checks: choices });
    expect(outcome).toMatchObject({ summary: 'Tried.', agent: 'builtin', model: 'east', denied: [expect.any(String)] });
    expect(east.exists(`${east.folder('Private')}/mark.txt`)).toBe(false);
  });
});

describe.concurrent('behind TLS and an API key', () => {
  const askWith = (cluster, key) =>
    caller.one(['ask', 'Billing/Main', 'Say hello', '--new'], {
      env: { ERRAND_CLUSTER: JSON.stringify(cluster), TEMPORAL_API_KEY: key },
    });

  test('a caller with both gets through', async () => {
    lab.script['Say hello'] = 'Hello.';
    expect(await askWith(secure(caller), KEY)).toMatchObject({ status: 'completed', worker: west.name });
  });

  test.for([
    ['the wrong key', () => ({}), 'another-key', /wrong key/],
    ['no key', () => ({}), '', /TEMPORAL_API_KEY is not set/],
    ['no client certificate', ({ ca, server_name }) => ({ tls: { ca, server_name } }), KEY, /Cannot reach Temporal/],
    ['no trust in the server', ({ ca: _, ...tls }) => ({ tls }), KEY, /certificate/],
  ])('one with %s is told so', async ([, change, key, words]) => {
    const { error } = await askWith(secure(caller, change(secure(caller).tls)), key);
    expect(error).toEqual({ code: 'agent_unavailable', message: expect.stringMatching(words) });
  });
});
