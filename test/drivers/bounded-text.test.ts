import { expect, test } from 'vitest';
import { BoundedText } from '../../src/drivers/shared/bounded-text.ts';

const END = 4 * 1024 * 1024;
const numbered = (length) => Array.from({ length: length / 8 }, (_, n) => `${n.toString(36).padStart(5)}é😀`).join('');

test.for([8, END - 8, END, END + 8, 2 * END, 3 * END + 800])(
  'a text of %i more characters keeps both ends',
  (length) => {
    const [head, rest] = ['x'.repeat(END), numbered(length)];
    const text = new BoundedText();
    text.add(head);
    // Pieces of an odd length split some of the emoji in two.
    for (let start = 0; start < length; start += 99_999) text.add(rest.slice(start, start + 99_999));
    const mark = length > END ? `\n[… ${length - END} characters cut …]\n` : '';
    // A comparison that fails would otherwise print megabytes.
    expect(String(text) === head + mark + rest.slice(-END)).toBe(true);
  },
);
