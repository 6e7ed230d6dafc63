import { expect, vi } from 'vitest';
import { addAsker, asked, running } from '../../support/asking-agent.ts';
import { gate } from '../../support/gate.ts';
import { connect } from '../../support/mcp.ts';
import { test } from '../../support/test.ts';

const choose = (answer, more?) => ({ action: 'accept', content: { answer, ...more } });
const YES = choose('Approve this call, once');

/** Follows `next` until a reply says something of an approval. */
async function untilReport(host, reply) {
  return reply.approvals || !reply.next ? reply : untilReport(host, await host.follow(reply));
}

test.for([2025, 2026])(
  "in %i, only the user's choice in a dialog answers an approval",
  async (era, { world, model }) => {
    const server = await model(running(...['yes', 'no', 'dismissed', 'late'].map(asked)));
    addAsker(world, server);
    const pendingId = async () => (await world.errand(['inbox', '--json'])).json.items[0].approval_id;
    const dialogs = [];
    const answers = [
      () => YES,
      () => choose('Deny it', { reason: 'Not on a Friday.' }),
      () => ({ action: 'accept', content: {} }),
      async (signal) => {
        await world.errand(['deny', await pendingId()]);
        // The earlier protocol can withdraw a dialog.
        if (era === 2025) await expect.poll(() => signal.aborted).toBe(true);
        return YES;
      },
    ];
    const onDialog = ({ message }, signal) => answers[dialogs.push(message) - 1](signal);
    const host = await connect(world, { era, onDialog });

    let reply = await untilReport(host, await host.call('delegate_task', { goal: 'Push', agent: 'asker' }));
    const nextReport = async () => {
      reply = await untilReport(host, await host.follow(reply));
      return reply.approvals;
    };
    expect(reply.approvals).toMatchObject([{ state: 'approved', call: asked('yes') }]);
    expect(await nextReport()).toMatchObject([{ state: 'denied' }]);
    expect(await nextReport()).toMatchObject([{ state: 'pending', call: asked('dismissed') }]);
    const afterDismissal = nextReport();
    expect((await world.errand(['deny', await pendingId()])).code).toBe(0);
    expect(await afterDismissal).toMatchObject([
      era === 2025 ? { state: 'closed' } : { state: 'too_late', error: expect.stringContaining('denied already') },
    ]);

    expect((await host.finish(reply)).results).toMatchObject([
      { summary: expect.stringContaining('Not on a Friday.') },
    ]);
    expect(world.read('ran')).toBe('yes\n');
    expect(dialogs.map((message) => message.split('\n')[1])).toEqual(
      ['yes', 'no', 'dismissed', 'late'].map((word) => `> ${asked(word)}`),
    );
    expect(server.requests.filter(({ turn }) => turn === 0)).toHaveLength(1);
  },
);

test('a host without dialogs is told once and cannot answer, a task is never asked, and a dialog outlasts its call', async ({
  world,
  model,
}) => {
  const held = gate('Done.');
  addAsker(
    world,
    await model({ Lead: [{ shell: 'printf %s "$ERRAND_SOCKET" > socket' }, held], Push: running(asked('one')) }),
  );
  const host = await connect(world, { era: 2026, args: ['--wait', '300ms'] });
  const [{ task_id: lead }] = (await world.errand(['run', 'Lead', '--detach', '--json'])).json.results;
  await held.reached;

  const onDialog = () => YES;
  const worker = await connect(world, {
    era: 2026,
    args: ['--wait', '300ms'],
    env: { ERRAND_TASK_ID: lead, ERRAND_SOCKET: world.read('socket') },
    onDialog,
  });
  const started = await worker.call('delegate_task', { goal: 'Push', agent: 'asker' });
  const told = await untilReport(host, await host.call('wait_task', { ids: [lead] }));
  const [{ approval_id, task_id }] = told.approvals;
  expect(told.approvals).toMatchObject([{ state: 'pending', note: expect.stringContaining('their own terminal') }]);
  expect((await host.follow(told)).approvals).toBeUndefined();
  expect((await worker.follow(started)).approvals).toBeUndefined();

  expect((await host.call('control_task', { action: 'approve', id: approval_id })).error.code).toBe('invalid_input');
  const forged = { requestState: approval_id, inputResponses: { approval: YES } };
  await host.call('wait_task', { ids: [task_id], ...forged });
  const { content } = await host.client.callTool({ name: 'delegate_task', arguments: { goal: 'Push' }, ...forged });
  expect(content[0].text).toContain('did not open that dialog');

  const choice = gate(YES);
  const slowUser = vi.fn(choice);
  const patient = await connect(world, { era: 2025, args: ['--wait', '300ms'], onDialog: slowUser });
  let waiting = await patient.call('wait_task', { ids: [task_id] });
  while (slowUser.mock.calls.length === 0) waiting = await patient.follow(waiting);
  expect(waiting.results).toMatchObject([{ status: 'running' }]);
  expect(world.exists('ran')).toBe(false);
  choice.open();
  await expect.poll(() => world.exists('ran')).toBe(true);
  expect((await patient.follow(waiting)).approvals).toMatchObject([{ state: 'approved', approval_id }]);
  held.open();
});
