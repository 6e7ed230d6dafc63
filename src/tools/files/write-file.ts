import { REDACTED } from '../../core/secrets.ts';
import { plural } from '../../core/text.ts';
import { defineTool } from '../define.ts';
import type { ToolResources } from '../resources.ts';
import { replaceFile, requireRegularFile, statOf, withFileLock, withOpenFile } from './disk.ts';
import { PATH_PARAMETER } from './guard.ts';
import { hasLineNumbers } from './line-numbers.ts';

const MAX_BYTES_COMPARED = 1024 * 1024;

export const writeFileTool = defineTool({
  name: 'write_file',
  description: 'Create a file, or replace all of its content. Makes missing folders.',
  effect: 'paths',
  repeatable: false,
  parameters: {
    path: PATH_PARAMETER,
    content: {
      type: 'string',
      description: 'The whole text of the file',
      required: true,
      mayBeEmpty: true,
      aliases: ['contents', 'text', 'file_text', 'data'],
    },
  },
  async run({ path, content }, resources: ToolResources) {
    const real = await resources.paths.writable(path);
    return withFileLock(real, async () => {
      const old = await statOf(real);
      if (old) requireRegularFile(old, path);
      else await requireFolder(resources);
      if (old && old.size <= MAX_BYTES_COMPARED) await refuseCopyOfWhatWasShown(real, content, resources);
      const bytes = Buffer.from(content);
      await replaceFile(real, bytes, old);
      return { text: `${old ? 'Replaced' : 'Created'} ${path} (${plural(bytes.length, 'byte')}).`, paths: [real] };
    });
  },
});

/** Without this check, making the missing folders would bring back a project that the user has deleted. */
async function requireFolder({ context: { folder } }: ToolResources): Promise<void> {
  if (!(await statOf(folder))) throw new Error(`The task's folder ${folder} no longer exists.`);
}

/** `read_file` hides keys and adds line numbers, so writing back what it showed would damage the file. */
async function refuseCopyOfWhatWasShown(path: string, content: string, { redactor }: ToolResources): Promise<void> {
  const [isRedacted, isNumbered] = [content.includes(REDACTED), hasLineNumbers(content)];
  if (!isRedacted && !isNumbered) return;
  const old = await withOpenFile(path, (handle) => handle.readFile('utf8'));
  if (isRedacted && redactor.text(old) !== old) {
    throw new Error(`This would replace a key in the file with "${REDACTED}". Change the other lines with edit_file.`);
  }
  if (isNumbered && old !== '' && !/^\W*\d+\|/m.test(old)) {
    throw new Error('The content has the line numbers that read_file adds. Send it again without them.');
  }
}
