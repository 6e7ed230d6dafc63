import type { SqlValue } from './sqlite.ts';

// The history's search. The index `task_words` finds words and their beginnings anywhere in a task's name, goal, error
// and answer, whatever their case and accents. LIKE finds what no index of words can, such as the middle of a word.

/** A condition on a row of `tasks`. */
interface Condition {
  sql: string;
  values: SqlValue[];
}

/** Bounds the size of the query. Further terms would hardly narrow it. */
const MOST_TERMS = 20;

const SENTENCE_PUNCTUATION = /^["'“‘(]+|["'”’).,;:!?]+$/g;
const WORD_AT_BOTH_ENDS = /^[\p{L}\p{N}](.*[\p{L}\p{N}\p{M}])?$/u;
const SCRIPT_WITHOUT_SPACES =
  /[\p{sc=Han}\p{sc=Hiragana}\p{sc=Katakana}\p{sc=Thai}\p{sc=Lao}\p{sc=Khmer}\p{sc=Myanmar}]/u;

const IN_INDEX = 'seq IN (SELECT rowid FROM task_words WHERE task_words MATCH ?)';
const IN_WHOLE_TEXT = "(SELECT text FROM task_texts WHERE task_texts.seq = tasks.seq) LIKE ? ESCAPE '\\'";

/** One condition for each term of the search. A task is found if it meets them all. */
export function searchConditions(search: string): Condition[] {
  const terms = new Set(search.split(/[\s\0]+/).filter(Boolean));
  return [...terms].slice(0, MOST_TERMS).map(conditionOf);
}

function conditionOf(term: string): Condition {
  const literal = term.replace(/[\\%_]/g, '\\$&');
  const anywhere = `%${literal}%`;
  const atStart = `${literal}%`;
  const patterns = { goal: anywhere, name: anywhere, error: anywhere, id: atStart, batch_id: atStart };
  const inRow = Object.keys(patterns).map((column) => `${column} LIKE ? ESCAPE '\\'`);

  // The index drops symbols, so it would take `C++` for any word that starts with a c.
  const words = term.replace(SENTENCE_PUNCTUATION, '');
  const isIndexed = WORD_AT_BOTH_ENDS.test(words) && !SCRIPT_WITHOUT_SPACES.test(words);
  // Between double quotes, nothing counts as the syntax of a full-text query.
  const [inText, value] = isIndexed ? [IN_INDEX, `"${words.replaceAll('"', '""')}"*`] : [IN_WHOLE_TEXT, anywhere];
  return { sql: `(${[...inRow, inText].join(' OR ')})`, values: [...Object.values(patterns), value] };
}
