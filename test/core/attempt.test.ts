import { expect, test } from 'vitest';
import { initialState } from '../../src/core/attempt/state.ts';
import { step } from '../../src/core/attempt/step.ts';
import { newRecord } from '../../src/core/record.ts';

const agent = (name, more) => ({ name, driver: 'builtin', can: { resume: true }, ...more });
const SPEC = {
  kind: 'delegate',
  goal: 'Fix it',
  cwd: '/project',
  agent: agent('first'),
  fallbacks: [],
  settings: { verify_rounds: 1 },
  chosen: {},
  warnings: [],
};
const STOP = { type: 'interrupted', ending: { reason: 'stopped', error: 'stopped by the user' } };
const CLEANED_UP = { type: 'cleaned_up' };
const answer = (text) => ({ type: 'turn_ended', end: { type: 'answer', text }, now: 0 });
const failure = (fields) => ({ type: 'turn_ended', end: { type: 'failure', error: 'no', ...fields }, now: 0 });
const checked = (passed) => ({ type: 'verify_ended', command: 'check', result: { passed, output: 'its output' } });

/** Each state is frozen, so a transition that changed its input would throw. */
function begin({ record, isRecovering = false, ...fields } = {}) {
  const spec = { ...SPEC, ...fields };
  const attempt = {
    state: initialState(spec, { ...newRecord(spec), ...record }, isRecovering),
    /** Gives the effects of the last event. */
    send(...events) {
      return events.reduce((_, event) => {
        const { state, effects } = step(deepFreeze(attempt.state), event);
        attempt.state = state;
        return effects;
      }, []);
    },
    /** The events up to the first prompt, when there is no set-up to run. */
    prepare(agentRemembers = false) {
      return attempt.send(
        { type: 'started', worktreeExists: false },
        { type: 'inspected', earlierTasks: [], folderExists: true, isOutOfQuota: false },
        ...(spec.worktree ? [{ type: 'worktree_ready' }] : []),
        { type: 'checks_prepared', verify: spec.verify, hidden: spec.settings.verify_hidden, protected: [] },
        { type: 'conversation_loaded', agentRemembers, children: [] },
      );
    },
  };
  return attempt;
}

function deepFreeze(value) {
  if (typeof value === 'object' && value !== null) Object.values(Object.freeze(value)).forEach(deepFreeze);
  return value;
}

const types = (effects) => effects.map(({ type }) => type);

test('a failed check goes back to the agent as often as verify_rounds allows', () => {
  const attempt = begin({ verify: 'check' });
  attempt.prepare();
  expect(types(attempt.send(answer('Done.')))).toEqual(['save', 'run_verify']);
  expect(attempt.send(checked(false))[1]).toEqual({
    type: 'send_prompt',
    prompt: expect.stringContaining('its output'),
  });
  attempt.send(answer('Done now.'), checked(false));
  expect(attempt.send(CLEANED_UP)).toMatchObject([
    { type: 'store_outcome', ending: { reason: 'verify_failed' }, record: { text: 'Done now.' } },
  ]);
});

test('an agent that remembers nothing is told the task again with the objection', () => {
  const attempt = begin({ verify: 'check', agent: agent('script', { can: { resume: false } }) });
  attempt.prepare();
  expect(attempt.send(answer('Done.'), checked(false))[1].prompt).toMatch(/^Fix it.*its output\n\nMend the cause/s);
});

test('a check that passes after a stop is recorded, and the task is still stopped', () => {
  const attempt = begin({ verify: 'check' });
  attempt.prepare();
  expect(types(attempt.send(answer('Done.'), STOP))).toEqual(['abort', 'save', 'clean_up']);
  expect(attempt.send(checked(true))).toEqual([]);
  expect(attempt.send(CLEANED_UP)).toMatchObject([{ ending: STOP.ending, record: { verify: { passed: true } } }]);
});

test('after a crash, a stored answer is checked again and the agent is not asked again', () => {
  const attempt = begin({
    verify: 'check',
    isRecovering: true,
    record: { heard: true, answered: true, text: 'Done.' },
  });
  expect(types(attempt.prepare(true))).toEqual(['save', 'run_verify']);
});

test('after a crash, a stored ending stands, and the folder is opened so that its files are measured', () => {
  const attempt = begin({ isRecovering: true, record: { ending: STOP.ending } });
  expect(types(attempt.send({ type: 'started', worktreeExists: false }))).toContain('reopen_folder');
  expect(attempt.send(CLEANED_UP)).toMatchObject([{ type: 'store_outcome', ending: STOP.ending }]);
});

test('a new worktree is ready only once its set-up has passed', () => {
  const worktree = { path: '/worktree' };
  const attempt = begin({ worktree: true, settings: { worktree_setup: 'make' } });
  const effects = attempt.send(
    { type: 'started', worktreeExists: false },
    { type: 'inspected', earlierTasks: [], folderExists: true, isOutOfQuota: false },
    { type: 'worktree_created', worktree },
    { type: 'worktree_ready' },
  );
  expect(effects).toEqual([{ type: 'run_setup', command: 'make', worktree, isNew: true }]);
  expect(attempt.state.record.settingUp).toBe(true);
  attempt.send({ type: 'setup_ended', result: { passed: true, output: '' }, worktree });
  expect(attempt.state.record.settingUp).toBe(false);
});

const toolCall = { type: 'agent', event: { type: 'tool_start', id: '1', name: 'terminal', effect: 'any' } };
const ownFailure = { type: 'effect_failed', error: 'a bug' };

test.for([
  ['cannot start', [failure({ reason: 'launch_error' })], 'requeue'],
  ['fails at its provider before doing anything', [failure({ reason: 'provider_error' })], 'requeue'],
  ['runs out of quota after working', [toolCall, failure({ reason: 'provider_error', quota: {} })], 'requeue'],
  ['fails at its provider after working', [toolCall, failure({ reason: 'provider_error' })], 'store_outcome'],
  ['has answered when errand itself fails', [answer('Done.'), ownFailure], 'store_outcome'],
])('with a fallback, an agent that %s', ([, events, expected]) => {
  const attempt = begin({ verify: 'check', fallbacks: [agent('spare')] });
  attempt.prepare();
  const agentIndex = expected === 'requeue' ? 1 : 0;
  expect(attempt.send(...events, CLEANED_UP)).toMatchObject([{ type: expected, record: { agentIndex } }]);
});

test("after a crash, errand's own failure starts no fallback if the agent had begun", () => {
  const attempt = begin({ isRecovering: true, record: { heard: true }, fallbacks: [agent('spare')] });
  const effects = attempt.send({ type: 'started', worktreeExists: false }, ownFailure, CLEANED_UP);
  expect(effects).toMatchObject([{ type: 'store_outcome', ending: { reason: 'runner_lost' } }]);
});

test("a withdrawn message gives way to the one before it as the task's text", () => {
  const attempt = begin();
  attempt.prepare();
  const say = (event) => attempt.send({ type: 'agent', event });
  expect(types(say({ type: 'text', text: ' First.' }))).toEqual(['save']);
  say({ type: 'message_end' });
  expect(say({ type: 'text', text: 'Sec' })).toEqual([]);
  expect(attempt.state.record.text).toBe('Sec');
  say({ type: 'text_void' });
  expect(attempt.state.record.text).toBe('First.');
});

test('a task stops waiting for a quota once five stated resets have passed in vain', () => {
  let record = {};
  const outOfQuotaAt = (now) => {
    const attempt = begin({ record });
    attempt.prepare();
    const [final] = attempt.send(
      { ...failure({ reason: 'provider_error', quota: { resetsAt: now + 5000 } }), now },
      CLEANED_UP,
    );
    record = final.record;
    return final.ending?.error ?? final.type;
  };
  // The first tries come before the stated reset, as when new work is submitted.
  const times = [0, 1, 2, 3, 4, 5, 6, 10_000, 20_000, 30_000, 40_000];
  expect(times.map(outOfQuotaAt)).toEqual(times.map(() => 'requeue'));
  expect(outOfQuotaAt(50_000)).toBe('it was still out of quota after 5 stated resets: no');
});

test('a stop before the run with the original checks has ended never leaves better evidence than is known', () => {
  const attempt = begin({ verify: 'check', record: { baseline: { passed: false } } });
  attempt.prepare();
  attempt.send(answer('Done.'), { ...checked(true), changes: { hasAny: true, protected: [], checks: ['a.test.js'] } });
  expect(types(attempt.send({ type: 'baseline_awaited' }))).toEqual(['save', 'rerun_check']);
  expect(attempt.send(STOP, { type: 'rerun_ended', passed: true }, CLEANED_UP)).toMatchObject([
    { ending: STOP.ending, record: { evidence: 'changed_checks' } },
  ]);
});

const INSPECTED = { type: 'inspected', earlierTasks: [], folderExists: true };
const TRIES = { verify: 'check', worktree: true, settings: { verify_rounds: 0, tries: 2 } };
const NEXT_TRY = { agentIndex: 0, after: { reason: 'verify_failed', error: 'no' } };
const interrupted = (reason) => ({ type: 'interrupted', ending: { reason, error: null } });

test.for([
  ['a failed check', true, [answer('Done.'), checked(false)]],
  ['giving up', true, [answer('BLOCKED: too hard')]],
  ['silence', true, [interrupted('inactivity')]],
  ['a loop', true, [interrupted('looping')]],
  ['the last turn', true, [failure({ reason: 'max_iterations' })]],
  ['a question', false, [answer('QUESTION: Which one?')]],
  ['a stop', false, [STOP]],
  ['the ceiling', false, [interrupted('ceiling_active')]],
  ['an error of the only provider', false, [failure({ reason: 'provider_error' })]],
  ['a wait for quota', false, [failure({ reason: 'provider_error', quota: { resetsAt: 5000 } })]],
])('after %s, another try follows: %s', ([, follows, events]) => {
  const attempt = begin(TRIES);
  attempt.prepare();
  const [last] = attempt.send(...events, CLEANED_UP);
  expect(last.record.nextTry !== undefined).toBe(follows);
});

test("a provider's error is followed by a try of the fallback", () => {
  const attempt = begin({ ...TRIES, fallbacks: [agent('second')], record: { toolCalls: 1 } });
  attempt.prepare();
  const effects = attempt.send(failure({ reason: 'provider_error' }), CLEANED_UP);
  expect(effects).toMatchObject([{ type: 'requeue', record: { agentIndex: 0, nextTry: { agentIndex: 1 } } }]);
});

test.for([
  ['a budget', [interrupted('budget'), INSPECTED], 'budget'],
  ['a subtask that was taken over', [{ ...INSPECTED, isTakenOver: true }], 'verify_failed'],
])('between two tries, %s ends the task with the work of the last', ([, events, reason]) => {
  const record = { nextTry: NEXT_TRY, text: 'Nearly.', worktree: { path: '/worktree' } };
  const effects = begin({ ...TRIES, record }).send({ type: 'started', worktreeExists: true }, ...events, CLEANED_UP);
  expect(effects).toMatchObject([{ type: 'store_outcome', ending: { reason }, record }]);
});
