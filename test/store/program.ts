// One of several processes on a store: `program.mjs create|count`, with errand's homes on stdin, one a line.
import { writeSync } from 'node:fs';
import { createInterface } from 'node:readline';
import { openStore } from '../../src/store/store.ts';

const say = (line) => writeSync(1, `${line}\n`);

/** Reads a counter, raises it and logs the new value, all in one transaction. */
function countUp({ db }) {
  const next = (db.get("SELECT value FROM meta WHERE key = 'count'")?.value ?? 0) + 1;
  db.run("INSERT OR REPLACE INTO meta VALUES ('count', ?)", next);
  db.run('INSERT INTO journal (conversation_id, entry) VALUES (?, ?)', `${next}`, 'x'.repeat((next * 997) % 9000));
  return next;
}

say('ready');
for await (const home of createInterface({ input: process.stdin })) {
  const store = await openStore(home, {});
  do say(await store.write(() => countUp(store), { retryForever: true }));
  while (process.argv[2] === 'count');
  await store.close();
}
