import { readdirSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { ROOT } from '../support/world.ts';

const SQL =
  /\b(SELECT\b.*\bFROM|INSERT (OR \w+ )?INTO|UPDATE \w+ SET|DELETE FROM|WHERE \w+|ORDER BY|PRAGMA)\b|\w [!<>]?= \?['"` ]/;
const RAW_QUERY = /\bdb\.(run|get|all|allJson|connection)\b|\bselectTasks\b/;

const offendingLines = (pattern, text) => text.split('\n').filter((line) => pattern.test(line));
const filesIn = (folder) =>
  readdirSync(join(ROOT, folder), { recursive: true })
    .map((file) => `${folder}/${file}`)
    .filter((file) => /\.tsx?$/.test(file));
const read = (file) => readFileSync(join(ROOT, file), 'utf8');

test('only src/store has SQL or runs queries on the store', () => {
  const found = [...filesIn('src'), ...filesIn('web')]
    .filter((file) => !file.startsWith('src/store/'))
    .flatMap((file) => {
      // Some agents keep their conversations in SQLite files of their own, which their drivers read.
      const patterns = file.startsWith('src/drivers/') ? [RAW_QUERY] : [SQL, RAW_QUERY];
      return patterns
        .flatMap((pattern) => offendingLines(pattern, read(file)))
        .map((line) => `${file}: ${line.trim()}`);
    });
  expect(found).toEqual([]);
});

test.for([
  [SQL, "const sql = 'SELECT id FROM tasks';"],
  [SQL, "tasksWhere(db, 'runner_id = ?', id);"],
  [RAW_QUERY, 'store.db.all<Row>(sql);'],
])('the search recognises a query (%#)', ([pattern, line]) => {
  expect(offendingLines(pattern, line)).toEqual([line]);
});
