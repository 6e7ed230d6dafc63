import { expect, test } from 'vitest';
import { approvalNeeded } from '../../../src/drivers/claude/ask-rules.ts';

const RULES = ['Bash(git push:*)', 'Bash(rm *)', 'Bash(npm publish)', 'Bash(kubectl * --force)', 'Read(ls)'];
const askerOf = async (command, more = {}) => {
  const request = { tool_name: 'Bash', input: { command }, decision_reason_type: 'subcommandResults', ...more };
  return (await approvalNeeded(request, async () => RULES))?.askedBy;
};

test.for([
  ['git add . && git push', 'git push:*'],
  ['true;git  push origin|tee log', 'git push:*'],
  ['ls\n"git" pu\\sh', 'git push:*'],
  ['ls && git \\\n  push', 'git push:*'],
  ['ls; if true; then A=1 nice -n 5 git push; fi', 'git push:*'],
  ['verb=push; ls; git "$verb"', 'git push:*'],
  ["cat <<'END'\nit's text\nEND\ngit push", 'git push:*'],
  ["ls # it's a comment\ngit push", 'git push:*'],
  ['find . | xargs -0 rm', 'rm *'],
  ['ls & npm publish >log 2>&1', 'npm publish'],
  ['ls || kubectl delete pod a --force', 'kubectl * --force'],
])('%j is asked about, by the rule for %s', async ([command, rule]) => {
  expect(await askerOf(command)).toBe(`the rule Bash(${rule})`);
});

test.for([
  'git add . && git commit -m "a; git push"',
  'ls && git pushy',
  'ls && git rm a && rmdir b',
  'ls && npm publish --dry-run',
  'ls; kubectl get pods',
  'ls; cat > notes <<-END\n\tgit push\n\tEND',
  'ls # git push',
  "ls 'never closed",
])('%j is left to the access', async (command) => {
  expect(await askerOf(command)).toBeUndefined();
});

test.for([
  [{ decision_reason_type: 'rule' }, 'an "ask" rule'],
  [{ decision_reason_type: 'hook' }, 'a hook'],
  [{ matched_ask_rule: { tool_name: 'WebFetch' } }, 'the rule WebFetch'],
  [{ decision_reason_code: 'outside_reads_blocked' }, 'blockReadsOutsideWorkingDirectories'],
  [{ decision_reason_type: 'safetyCheck' }, undefined],
])('a request with %j is asked for by %s', async ([reason, asker]) => {
  expect(await askerOf('ls', reason)).toBe(asker);
});
