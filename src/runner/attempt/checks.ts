import type { Ending } from '../../core/outcome.ts';
import { schemaObjection, verifyObjection } from '../../core/prompts.ts';
import type { TaskRecord } from '../../core/record.ts';
import { judgeAnswer } from '../../core/report.ts';
import type { TaskSpec } from '../../core/task.ts';
import { clipMiddle, plural } from '../../core/text.ts';
import type { CommandResult } from './command.ts';

const SCHEMA_ROUNDS = 1;
const QUOTED_OUTPUT = 2000;

/** Decides what the answer in `record` is worth: an ending, or an objection that goes back to the agent. */
export async function checkAnswer(
  spec: TaskSpec,
  record: TaskRecord,
  verify: (command: string) => Promise<CommandResult>,
): Promise<Ending | { objection: string }> {
  const ending = judgeAnswer(record.text);
  if (ending.reason !== 'completed') return ending;

  if (spec.outputSchema) {
    const { checkOutput } = await import('../../config/output-schema.ts');
    const result = await checkOutput(spec.outputSchema, record.text);
    record.output = 'value' in result ? result.value : undefined;
    if ('problem' in result) {
      if (record.schemaRounds++ < SCHEMA_ROUNDS) return { objection: schemaObjection(result.problem) };
      return { reason: 'schema_failed', error: `the answer does not match output_schema: ${result.problem}` };
    }
  }

  if (spec.verify) {
    const { passed, output } = await verify(spec.verify);
    record.verify = { command: spec.verify, passed, output };
    if (!passed) {
      const rounds = spec.settings.verify_rounds;
      if (record.verifyRounds++ < rounds) return { objection: verifyObjection(spec.verify, output) };
      const error = `\`${spec.verify}\` failed after ${plural(rounds, 'round')} of mending:\n${clipMiddle(output, QUOTED_OUTPUT)}`;
      return { reason: 'verify_failed', error };
    }
  }
  return ending;
}
