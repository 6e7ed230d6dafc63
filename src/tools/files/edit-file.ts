import { decodeExactly, encodeEdited, encodingOf } from '../../config/encoding.ts';
import { plural } from '../../core/text.ts';
import { defineTool } from '../define.ts';
import type { Workbench } from '../workbench.ts';
import { inTurn, reading, replaceFile, requireRegularFile, statOf } from './disk.ts';
import { noSuchFile } from './missing.ts';
import { PATH_PARAMETER } from './path-parameter.ts';
import { replaceText } from './replace-text.ts';

const LARGEST_MB = 16;

export const editFileTool = defineTool({
  name: 'edit_file',
  description: 'Replace text in a file. old_string must match exactly, and in one place only. Read the file first.',
  effect: 'paths',
  repeatable: false,
  parameters: {
    path: PATH_PARAMETER,
    old_string: {
      type: 'string',
      description: 'The text to replace',
      required: true,
      aliases: ['old_text', 'old_str', 'old', 'search', 'find'],
    },
    new_string: {
      type: 'string',
      description: 'The text to put there',
      required: true,
      mayBeEmpty: true,
      aliases: ['new_text', 'new_str', 'new', 'replace', 'replacement'],
    },
    replace_all: { type: 'boolean', description: 'Replace every match', aliases: ['all'] },
  },
  async run({ path, old_string: before, new_string: after, replace_all = false }, bench: Workbench, { signal }) {
    const real = await bench.paths.writable(path);
    if (before === after) throw new Error('old_string and new_string are the same, so nothing would change.');
    return inTurn(real, async () => {
      const stats = await statOf(real);
      if (!stats) throw await noSuchFile(path, real, bench, signal);
      requireRegularFile(stats, path);
      if (stats.size > LARGEST_MB * 2 ** 20) throw new Error(`${path} is over ${LARGEST_MB} MB. Use the terminal.`);

      const bytes = await reading(real, (handle) => handle.readFile());
      const encoding = encodingOf(bytes, { whole: true });
      if (encoding === 'binary') throw new Error(`${path} is a binary file, not text.`);
      const { text, lines } = replaceText(decodeExactly(bytes, encoding), { before, after, everywhere: replace_all });
      await replaceFile(real, encodeEdited(text, encoding, bytes), stats);
      const where = lines.length === 1 ? `at line ${lines[0]}` : `in ${plural(lines.length, 'place')}`;
      return { text: `Edited ${path} ${where}.`, paths: [real] };
    });
  },
});
