import { type Command, InvalidArgumentError } from 'commander';
import { plural } from '../../core/text.ts';
import { withErrand } from '../connect.ts';
import { print } from '../output.ts';
import { toMilliseconds } from '../work/flags.ts';

const SIZE_UNITS = ['b', 'kb', 'mb', 'gb'];

export function addGc(program: Command): void {
  program
    .command('gc')
    .description('Prune old records; never live or unfetched ones')
    .option('--max-age <duration>', 'remove what is older than this', toMilliseconds('--max-age'))
    .option('--max-size <size>', 'remove the oldest until the store is this small, such as 500MB', toBytes)
    .action(async (flags: { maxAge?: number; maxSize?: number }) => {
      const pruned = await withErrand((_, entrance) =>
        entrance.gc({ maxAgeMs: flags.maxAge, maxBytes: flags.maxSize }),
      );
      await print(pruned, ({ tasks_removed, bytes }) => [
        `Removed ${plural(tasks_removed, 'task')}. The store now takes ${(bytes / 1024 ** 2).toFixed(1)} MB.`,
      ]);
    });
}

function toBytes(value: string): number {
  const [, amount, unit = 'b'] = /^(\d+(?:\.\d+)?) ?([kmg]?b)?$/.exec(value.toLowerCase()) ?? [];
  if (!amount) throw new InvalidArgumentError('Expected a size such as 500MB.');
  return Math.round(Number(amount) * 1024 ** SIZE_UNITS.indexOf(unit));
}
