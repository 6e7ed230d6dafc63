import { join } from 'node:path';
import { connect } from '../../src/store/sqlite.ts';

export const fixtureOf = (version) => join(import.meta.dirname, `fixtures/version-${version}.db.gz`);

/** What a fixture says in place of the folder and the model server that it was made with. */
export const PLACEHOLDERS = { root: '/fixture-root', url: 'http://fixture.invalid' };

/** What the model says in the fixtures' conversations, when they are made and when they are continued. */
export const SCRIPT = {
  Write: [{ tool: 'write_file', args: { path: 'out.txt', content: 'written' } }, 'Did: wrote out.txt'],
  Choose: ['QUESTION: v1 or v2?', ({ lastPrompt }) => `Chose ${lastPrompt}`],
  Lead: [{ tool: 'delegate_task', args: { goal: 'Help' } }, 'Led.'],
  Help: 'Helped.',
  Count: ({ turn }) => `Turn ${turn}`,
  Hang: [{ shell: 'touch hanging; sleep 600' }, ({ results }) => results[0]],
};

/** Replaces text in every column of a store, whatever its schema. */
export function replaceInStore(file, pairs) {
  const connection = connect(file);
  const columns = connection.prepare(
    `SELECT tables.name AS "table", columns.name FROM sqlite_schema AS tables, pragma_table_info(tables.name) AS columns
     WHERE tables.type = 'table' AND columns.type = 'TEXT'`,
  );
  for (const { table, name } of columns.all()) {
    const update = connection.prepare(
      `UPDATE ${table} SET "${name}" = replace("${name}", ?, ?) WHERE instr("${name}", ?)`,
    );
    for (const [from, to] of pairs) update.run(from, to, from);
  }
  connection.exec('VACUUM; PRAGMA wal_checkpoint(TRUNCATE)');
  connection.close();
}
