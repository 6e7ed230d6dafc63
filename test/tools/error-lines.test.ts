import { expect, test } from 'vitest';
import { errorLines } from '../../src/tools/refusals/error-lines.ts';
import { readCommand } from '../../src/tools/refusals/shell-command.ts';

const WORDS = process.platform === 'darwin' ? 'Operation not permitted' : 'Read-only file system';

test.for([
  [`/bin/bash: line 1: /etc/a b: ${WORDS}`, ['/etc/a b']],
  [`- **output:** /etc/a: ${WORDS}`, ['/etc/a']],
  [`zsh:1: ${WORDS.toLowerCase()}: /etc/a`, ['/etc/a']],
  [`mkdir: cannot create directory ‘/etc/a’: ${WORDS}`, ['/etc/a']],
  [`sed: couldn't open temporary file /etc/sed1: ${WORDS}`, ['/etc/sed1']],
  [`Error: EROFS: ${WORDS.toLowerCase()}, rename 'a' -> '/etc/a'`, ['a', '/etc/a']],
  [`OSError: [Errno 30] ${WORDS}: '/etc/a'`, ['/etc/a']],
  [`go: open /etc/a: ${WORDS.toLowerCase()}`, ['/etc/a']],
  [`java.io.FileNotFoundException: /etc/a (${WORDS})`, ['/etc/a']],
  [`-e:1:in 'write': ${WORDS} @ rb_sysopen - /etc/a (Errno::EROFS)`, ['/etc/a']],
  [`  ${WORDS} (os error 30)`, []],
  [`It says "${WORDS}" when it fails.`, undefined],
  [`Note: ${WORDS} errors are common.`, undefined],
])('%s names %j', ([line, paths]) => {
  expect(errorLines(`before\n${line}\nafter`)[0]?.paths).toEqual(paths);
});

test.for([
  ['cat a | grep "x > y" 2>/dev/null; exit 1', []],
  [`/bin/bash -lc 'LANG=C tail -n 5 a 2>&1'`, []],
  ['for f in *.log; do sed -n 1p "$f"; done', []],
  ['cat a >> ~/b', ['/home/b']],
  ['sed -i s/a/b/ c', ['sed', '-i', 's/a/b/', 'c']],
  ['echo $(make)', ['make']],
  ['echo "$(make)"', ['$()']],
])('the parts of `%s` that may write are %j', ([command, writers]) => {
  expect(readCommand(command, '/home').writers).toEqual(writers);
});
